//! Checks a rule's names, and has its arithmetic and its building go through our functions.

use cel::common::ast::{CallExpr, EntryExpr, Expr};
use cel::{Env, IdedExpr};

use super::functions::{BUILT, OPERATORS, OWN};

const MAX_DEPTH: usize = 100;
const NAMES: &str = "self bool bytes double int list map null_type string type uint";

pub(super) fn prepare(expression: &mut IdedExpr, language: &Env) -> Result<(), String> {
    Rewriter { language, variables: NAMES.split(' ').map(String::from).collect() }.visit(expression, 0)
}

struct Rewriter<'a> {
    language: &'a Env,
    variables: Vec<String>,
}

impl Rewriter<'_> {
    fn visit(&mut self, expression: &mut IdedExpr, above: usize) -> Result<(), String> {
        let depth = above + 1;
        match &mut expression.expr {
            _ if depth > MAX_DEPTH => Err(format!("the rule is nested more than {MAX_DEPTH} deep")),
            Expr::Ident(name) if !self.variables.contains(name) => {
                Err(format!("`{name}` is unknown; a field is written self.{name}"))
            }
            Expr::Call(call) => {
                call.target
                    .iter_mut()
                    .map(Box::as_mut)
                    .chain(&mut call.args)
                    .try_for_each(|part| self.visit(part, depth))?;
                self.call(call)
            }
            Expr::Comprehension(each) => {
                self.visit(&mut each.iter_range, depth)?;
                let outer = self.variables.len();
                self.variables.extend([&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).cloned());
                [&mut each.loop_cond, &mut each.loop_step, &mut each.result]
                    .into_iter()
                    .try_for_each(|part| self.visit(part, depth))?;
                self.variables.truncate(outer);
                Ok(())
            }
            Expr::Select(select) => self.visit(&mut select.operand, depth),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.built(element, depth)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => {
                    self.built(&mut entry.key, depth).and_then(|()| self.built(&mut entry.value, depth))
                }
                EntryExpr::StructField(_) => Ok(()),
            }),
            Expr::Struct(_) => Err("a rule cannot build a message".into()),
            Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Ok(()),
        }
    }

    /// Lists of lists can double at each step, so whatever goes into one is weighed.
    fn built(&mut self, part: &mut IdedExpr, depth: usize) -> Result<(), String> {
        self.visit(part, depth)?;
        let inner = std::mem::take(part);
        *part = IdedExpr {
            id: inner.id,
            expr: Expr::Call(CallExpr { func_name: BUILT.into(), target: None, args: vec![inner] }),
        };
        Ok(())
    }

    fn call(&self, call: &mut CallExpr) -> Result<(), String> {
        // A macro adds to its own result with `+`, and the language does that in place.
        let accumulates =
            matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
        let name = call.func_name.as_str();
        if let Some((_, ours)) = OPERATORS.iter().find(|(operator, _)| *operator == name && !accumulates) {
            call.func_name = (*ours).into();
        } else if OWN.contains(&name) {
            call.args.splice(..0, call.target.take().map(|target| *target));
        } else if name.starts_with(char::is_alphabetic) && self.language.function(name).is_none() {
            return Err(format!("there is no function `{name}`"));
        }
        Ok(())
    }
}
