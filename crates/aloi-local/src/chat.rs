//! The model's chat template.

use std::path::Path;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, context};
use serde_json::Value;

use crate::hub::read_json;
use crate::vocabulary::Vocabulary;

/// Stands around a message's index while the template is rendered, so the template never sees a user's text.
const MARK: char = '\u{f8ff}';

pub(crate) struct ChatTemplate {
    environment: Environment<'static>,
    begin: String,
    pub end_of_turn: String,
}

impl ChatTemplate {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Value = read_json(folder, "tokenizer_config.json")?;
        let inline = || {
            let mut named = config["chat_template"].as_array().into_iter().flatten();
            let default = named.find(|template| template["name"] == "default").map(|template| &template["template"]);
            default.unwrap_or(&config["chat_template"]).as_str().map(String::from)
        };
        let source = std::fs::read_to_string(folder.join("chat_template.jinja")).ok().or_else(inline);
        let source = source.context("the model has no chat template; choose an instruction-tuned one")?;
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| -> Result<(), Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_template_owned("chat", source).context("cannot read the model's chat template")?;
        let token =
            |name: &str| config[name].as_str().or(config[name]["content"].as_str()).unwrap_or_default().to_owned();
        Ok(Self { environment, begin: token("bos_token"), end_of_turn: token("eos_token") })
    }

    /// The tokens of a conversation of roles and texts, up to where the model's reply starts.
    pub fn tokens(&self, vocabulary: &Vocabulary, messages: &[(&'static str, String)]) -> Result<Vec<u32>> {
        let marked = messages.iter().enumerate().map(|(index, (role, _))| {
            context! { role => *role, content => format!("{MARK}{index}{MARK}") }
        });
        let rendered = self.environment.get_template("chat")?.render(context! {
            messages => marked.collect::<Vec<_>>(),
            bos_token => self.begin.as_str(),
            eos_token => self.end_of_turn.as_str(),
            add_generation_prompt => true,
            enable_thinking => false,
        });
        let rendered = rendered.context("the model's chat template refused the conversation")?;
        let (mut tokens, mut rest) = (Vec::new(), rendered.as_str());
        while !rest.is_empty() {
            let found = vocabulary.controls.iter().filter_map(|control| Some((rest.find(&control.0)?, control)));
            let control = found.min_by_key(|(at, _)| *at);
            let between = &rest[..control.map_or(rest.len(), |(at, _)| at)];
            let text = between.split(MARK).enumerate().map(|(position, piece)| match piece.parse::<usize>() {
                Ok(index) if position % 2 == 1 && index < messages.len() => messages[index].1.as_str(),
                _ => piece,
            });
            tokens.extend(vocabulary.encode(&text.collect::<String>())?);
            tokens.extend(control.map(|(_, (_, id))| *id));
            rest = &rest[between.len() + control.map_or(0, |(_, (spelling, _))| spelling.len())..];
        }
        Ok(tokens)
    }
}
