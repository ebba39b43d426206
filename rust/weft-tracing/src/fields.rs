//! The fields of a span or an event, copied out of `tracing`'s visitor.

use std::fmt::{self, Debug, Display};

use tracing_core::field::{Field, Visit};
use weft::dynamic::MAX_FIELDS;
use weft::Value;

enum Owned {
    Signed(i64),
    Unsigned(u64),
    Real(f64),
    Bool(bool),
    Text(String),
}

impl weft::Field for Owned {
    fn value(&self) -> Value<'_> {
        match self {
            Owned::Signed(number) => number.value(),
            Owned::Unsigned(number) => number.value(),
            Owned::Real(number) => number.value(),
            Owned::Bool(truth) => truth.value(),
            Owned::Text(text) => text.value(),
        }
    }
}

impl Display for Owned {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Owned::Signed(number) => write!(formatter, "{number}"),
            Owned::Unsigned(number) => write!(formatter, "{number}"),
            Owned::Real(number) => write!(formatter, "{number}"),
            Owned::Bool(truth) => write!(formatter, "{truth}"),
            Owned::Text(text) => write!(formatter, "{text:?}"),
        }
    }
}

#[derive(Default)]
pub struct Fields(Vec<(&'static str, Owned)>);

impl Fields {
    fn set(&mut self, name: &'static str, value: Owned) {
        match self.0.iter_mut().find(|(other, _)| *other == name) {
            Some(field) => field.1 = value,
            None => self.0.push((name, value)),
        }
    }

    /// Takes the other's fields in place of any of the same name.
    pub fn merge(&mut self, other: Fields) {
        for (name, value) in other.0 {
            self.set(name, value);
        }
    }

    /// If there are too many, the last field is `others`, with the rest as text.
    pub fn values(&mut self) -> Vec<(&'static str, Value<'_>)> {
        if self.0.len() > MAX_FIELDS {
            let rest = self.0.drain(MAX_FIELDS - 1..);
            let texts: Vec<_> = rest.map(|(name, value)| format!("{name}={value}")).collect();
            self.0.push(("others", Owned::Text(texts.join(" "))));
        }
        let fields = self.0.iter();
        fields
            .map(|(name, value)| (*name, weft::Field::value(value)))
            .collect()
    }
}

impl Visit for Fields {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), Owned::Signed(value));
    }
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), Owned::Unsigned(value));
    }
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), Owned::Real(value));
    }
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), Owned::Bool(value));
    }
    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), Owned::Text(value.to_owned()));
    }
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        // `format!` would panic if the value's own formatting failed.
        let mut text = String::new();
        if fmt::write(&mut text, format_args!("{value:?}")).is_err() {
            text.push_str("<unprintable>");
        }
        self.set(field.name(), Owned::Text(text));
    }
}
