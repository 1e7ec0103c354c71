//! `aloi._native`. The package in `python/aloi` adds types and Pydantic to it.

mod fields;
mod objects;
mod process;
mod runs;
mod schema;
mod settings;
mod strings;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;

    use super::*;
    #[pymodule_export]
    use crate::{fields::valider_sortie, runs::Review, runs::Runs, schema::Schema};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line and gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| aloi::main(arguments))
    }

    /// Names the command that reads a PDF in a process of its own.
    #[pyfunction]
    fn set_pdf_reader(program: OsString, arguments: Vec<OsString>) {
        aloi_source::pdf::set_reader(program, arguments);
    }
}
