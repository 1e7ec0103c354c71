//! The manual's examples that need no model. Those that do are in the `shared` suite.

use crate::support::run_examples;

#[test]
fn the_examples_print_what_the_manual_shows() {
    assert!(run_examples(|command| !command.contains("aloi extract")) >= 3);
}
