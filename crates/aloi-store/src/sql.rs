//! What the store needs of a database. Parameters are written `?1`, `?2` and so on; `{now}` is the database's
//! clock in milliseconds, and `{skip_locked}` has a query take its rows and pass over those that others have taken.

use std::sync::Arc;

use crate::{Result, StoreError};

pub(crate) trait Sql: Send {
    /// Gives the number of rows changed.
    fn execute(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<u64>;

    /// Like `execute`, but it may travel with the next statement, and fail there.
    fn send(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<()> {
        self.execute(statement, parameters).map(drop)
    }

    fn query(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<Vec<Vec<Cell>>>;

    /// Runs a migration's statements, in which `{clustered}` marks a table that is best kept in its key's order,
    /// and `{bytes}` is the type of binary data.
    fn define(&mut self, script: &str) -> Result<()>;

    /// Starts a transaction that will write. Until it ends, no other that names one of these `locks` begins.
    fn begin(&mut self, locks: &[&str]) -> Result<()>;

    fn end(&mut self, commits: bool) -> Result<()> {
        self.execute(if commits { "COMMIT" } else { "ROLLBACK" }, &[]).map(drop)
    }

    /// Whether the connection broke, in which case nobody knows if its last commit was made.
    fn is_lost(&self) -> bool {
        false
    }

    /// Overwrites the copies of deleted content that the database's own log still holds.
    fn scrub(&mut self) -> Result<()> {
        Ok(())
    }
}

impl dyn Sql + '_ {
    pub fn all<T: FromRow>(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<Vec<T>> {
        let rows = self.query(statement, parameters)?.into_iter().map(|row| T::take(&mut row.into_iter()));
        rows.collect::<Option<_>>().ok_or_else(|| StoreError("a stored row has an unexpected shape".into()))
    }

    pub fn one<T: FromRow>(&mut self, statement: &str, parameters: &[&dyn ToParameter]) -> Result<Option<T>> {
        Ok(self.all(statement, parameters)?.pop())
    }

    pub fn transaction<T>(&mut self, locks: &[&str], work: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        self.begin(locks)?;
        work(self).and_then(|value| self.end(true).map(|()| value)).inspect_err(|_| {
            // The database may have rolled back by itself.
            let _ = self.end(false);
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Cell<Text = String, Bytes = Vec<u8>> {
    Null,
    Integer(i64),
    Text(Text),
    Bytes(Bytes),
}

pub(crate) type Parameter<'a> = Cell<&'a str, &'a [u8]>;

pub(crate) trait ToParameter {
    fn cell(&self) -> Parameter<'_>;
}

macro_rules! parameters {
    ($($kind:ty => |$value:ident| $cell:expr;)*) => {$(
        impl ToParameter for $kind {
            fn cell(&self) -> Parameter<'_> {
                let $value = self;
                $cell
            }
        }
    )*};
}

parameters! {
    i64 => |number| Cell::Integer(*number);
    u64 => |number| Cell::Integer(i64::try_from(*number).unwrap_or(i64::MAX));
    bool => |flag| Cell::Integer((*flag).into());
    &str => |text| Cell::Text(text);
    bytes::Bytes => |bytes| Cell::Bytes(bytes);
    String => |text| Cell::Text(text);
    Arc<str> => |text| Cell::Text(text);
}

impl ToParameter for Cell {
    fn cell(&self) -> Parameter<'_> {
        match self {
            Self::Null => Cell::Null,
            Self::Integer(number) => Cell::Integer(*number),
            Self::Text(text) => Cell::Text(text),
            Self::Bytes(bytes) => Cell::Bytes(bytes),
        }
    }
}

impl<T: ToParameter> ToParameter for Option<T> {
    fn cell(&self) -> Parameter<'_> {
        self.as_ref().map_or(Cell::Null, T::cell)
    }
}

type Cells = std::vec::IntoIter<Cell>;

pub(crate) trait FromRow: Sized {
    fn take(cells: &mut Cells) -> Option<Self>;
}

impl FromRow for i64 {
    fn take(cells: &mut Cells) -> Option<Self> {
        if let Cell::Integer(number) = cells.next()? { Some(number) } else { None }
    }
}

impl FromRow for String {
    fn take(cells: &mut Cells) -> Option<Self> {
        if let Cell::Text(text) = cells.next()? { Some(text) } else { None }
    }
}

impl FromRow for Vec<u8> {
    fn take(cells: &mut Cells) -> Option<Self> {
        if let Cell::Bytes(bytes) = cells.next()? { Some(bytes) } else { None }
    }
}

impl<T: FromRow> FromRow for Option<T> {
    fn take(cells: &mut Cells) -> Option<Self> {
        if let Cell::Null = cells.as_slice().first()? { cells.next().map(|_| None) } else { T::take(cells).map(Some) }
    }
}

macro_rules! tuples {
    ($(($($part:ident),*))*) => {$(
        impl<$($part: FromRow),*> FromRow for ($($part,)*) {
            fn take(cells: &mut Cells) -> Option<Self> {
                Some(($($part::take(cells)?,)*))
            }
        }
    )*};
}

tuples!((A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E));

/// Declares a struct that is read from a row's columns, in order.
macro_rules! row {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $kind:ty,)* }) => {
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $kind,)* }

        impl $crate::sql::FromRow for $name {
            fn take(cells: &mut std::vec::IntoIter<$crate::sql::Cell>) -> Option<Self> {
                Some(Self { $($field: $crate::sql::FromRow::take(cells)?,)* })
            }
        }
    };
}

pub(crate) use row;
