//! One spelling for each JSON value, so that equality is exact and takes linear time. Hashing numbers as floats
//! would put all those beyond a float's range or precision in one bucket.

use std::fmt::Write;

use super::document::{Kind, Node};

impl Node<'_> {
    pub fn same_value(self, other: Node<'_>) -> bool {
        self.text() == other.text() || self.canonical() == other.canonical()
    }

    pub(super) fn canonical(self) -> String {
        let mut text = String::new();
        self.write_canonical(&mut text);
        text
    }

    fn write_canonical(self, text: &mut String) {
        match self.kind() {
            Kind::Null | Kind::True | Kind::False => text.push_str(self.text()),
            Kind::Integer | Kind::Decimal | Kind::LongNumber => write_number(self.text(), text),
            Kind::String | Kind::EscapedString => {
                let _ = write!(text, "\"{}:{}", self.string().len(), self.string());
            }
            Kind::Array => {
                text.push('[');
                self.elements().for_each(|element| element.write_canonical(text));
                text.push(']');
            }
            Kind::Object => {
                let mut members: Vec<_> = self.members().collect();
                members.sort_by_key(|(key, _)| key.string());
                text.push('{');
                members.into_iter().flat_map(<[_; 2]>::from).for_each(|part| part.write_canonical(text));
                text.push('}');
            }
        }
    }
}

fn write_number(number: &str, text: &mut String) {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole.trim_start_matches('-'), fraction].concat();
    let significant = digits.trim_matches('0');
    let shift = (digits.len() - digits.trim_end_matches('0').len()) as i128 - fraction.len() as i128;
    let sign = if number.starts_with('-') { '-' } else { '+' };
    let _ = match exponent.parse::<i64>() {
        _ if significant.is_empty() => write!(text, "0;"),
        Ok(exponent) => write!(text, "{sign}{significant}e{};", i128::from(exponent) + shift),
        // An exponent of 19 digits or more is compared as it is written.
        Err(_) => write!(text, "{sign}{significant}e{exponent}/{shift};"),
    };
}
