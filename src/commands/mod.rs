pub(crate) mod check;
pub(crate) mod extract;
pub(crate) mod models;
