//! The server, through HTTP, on a real database.

mod access;
mod attachments;
mod batches;
mod billing;
mod documents;
mod durability;
mod events;
mod evidence;
mod hosts;
mod openai;
mod operations;
mod requests;
mod runs;
mod server;
mod structured_output;
#[path = "../cli/support.rs"]
mod support;
mod tools;
mod webhooks;
