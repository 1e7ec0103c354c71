mod bulk;
pub(crate) mod check;
pub(crate) mod credits;
pub(crate) mod eval;
pub(crate) mod extract;
pub(crate) mod keys;
pub(crate) mod models;
pub(crate) mod schema;
pub(crate) mod serve;
