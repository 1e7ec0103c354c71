//! A font may give one width for a range of characters. `pdf-extract` misreads that form, and wrong widths put gaps
//! inside words, so each range is written out as a list first.

use pdf_extract::{Document, Object};

const LAST_CHARACTER: i64 = 0xffff;

pub(super) fn expand_ranges(document: &mut Document) {
    let indirect = std::cell::RefCell::new(Vec::new());
    document.traverse_objects(|object| {
        let font = object.as_dict_mut().ok().filter(|font| font.has(b"CIDSystemInfo"));
        match font.and_then(|font| font.get_mut(b"W").ok()) {
            Some(Object::Array(widths)) => expand(widths),
            Some(Object::Reference(id)) => indirect.borrow_mut().push(*id),
            _ => {}
        }
    });
    for id in indirect.into_inner() {
        if let Ok(Object::Array(widths)) = document.get_object_mut(id) {
            expand(widths);
        }
    }
}

fn expand(widths: &mut Vec<Object>) {
    let mut rest = std::mem::take(widths).into_iter();
    while let (Some(first), Some(second)) = (rest.next(), rest.next()) {
        let list = match (&first, second) {
            (Object::Integer(first), Object::Integer(last)) => {
                let width = rest.next().unwrap_or(Object::Integer(0));
                Object::Array(((*first).max(0)..=last.min(LAST_CHARACTER)).map(|_| width.clone()).collect())
            }
            (_, list) => list,
        };
        widths.extend([first, list]);
    }
}
