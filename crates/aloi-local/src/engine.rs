//! One thread owns the network, and decodes all the waiting requests together.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, mpsc};

use aloi_model::{Failure, FailureKind};
use anyhow::Result;
use llguidance::toktrie::TokEnv;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::chat::ChatTemplate;
use crate::decode::{Event, Prefixes, Sequence};
use crate::grammar::Grammars;
use crate::network::{Architecture, Network};
use crate::prompt::Task;
use crate::vocabulary::Vocabulary;
use crate::{Hub, broken};

/// Requests that are decoded together.
pub const MAX_SEQUENCES: usize = 16;
/// Tokens in one pass. More gain little, and make the other sequences wait.
const PASS_TOKENS: usize = 256;
/// Keys and values of the prompts being decoded. One sequence may always run.
const ACTIVE_BYTES: usize = 2 << 30;
/// No token spells more, so a longer text is refused without being tokenised.
const MAX_TOKEN_BYTES: usize = 128;
/// A prompt must leave room for this much of a reply.
const MIN_REPLY_TOKENS: usize = 16;

pub(crate) struct Engine {
    context: usize,
    template: ChatTemplate,
    vocabulary: Arc<Vocabulary>,
    grammars: Grammars,
    queue: mpsc::Sender<Sequence>,
}

impl Engine {
    pub fn load(folder: &Path, hub: &Hub) -> Result<Self> {
        let shape = Architecture::read(folder)?;
        let threads = rayon::ThreadPoolBuilder::new().thread_name(|index| format!("aloi-engine-{index}")).build()?;
        let load_text = || -> Result<_> {
            let template = ChatTemplate::load(folder)?;
            let vocabulary = Arc::new(Vocabulary::load(folder, shape.vocabulary, &template.end_of_turn)?);
            Ok((template, Grammars::new(&(Arc::clone(&vocabulary) as TokEnv))?, vocabulary))
        };
        let (text, network) = threads.join(load_text, || Network::load(folder, &hub.cache, hub.progress.as_ref()));
        let ((template, grammars, vocabulary), network) = (text?, network?);
        let (queue, arrivals) = mpsc::channel();
        let scheduler = std::thread::Builder::new().name("aloi-engine".into());
        scheduler.spawn(move || threads.install(move || schedule(&network, &arrivals)))?;
        Ok(Self { context: shape.context, template, vocabulary, grammars, queue })
    }

    pub fn submit(&self, task: Task) -> Result<UnboundedReceiver<Event>, Failure> {
        let too_long = |size: String| {
            Failure::new(
                FailureKind::InputTooLong,
                format!("the prompt takes {size}, and the model holds {} tokens", self.context),
            )
        };
        let bytes: usize = task.messages.iter().map(|(_, text)| text.len()).sum();
        if bytes > self.context * MAX_TOKEN_BYTES {
            return Err(too_long(format!("{bytes} bytes")));
        }
        let prompt =
            self.template.tokens(&self.vocabulary, &task.messages).map_err(|error| broken(format!("{error:#}")))?;
        if prompt.len() + MIN_REPLY_TOKENS > self.context {
            return Err(too_long(format!("{} tokens", prompt.len())));
        }
        let matcher = task.schema.as_ref().map(|schema| self.grammars.matcher(schema));
        let (sequence, events) = Sequence::new(task, prompt, matcher, self.context, Arc::clone(&self.vocabulary));
        self.queue.send(sequence).map_err(|_| broken("it stopped"))?;
        Ok(events)
    }
}

fn schedule(network: &Network, arrivals: &mpsc::Receiver<Sequence>) {
    let token_bytes = network.shape.memory_bytes_per_token();
    let (mut waiting, mut active, mut prefixes) = (VecDeque::new(), Vec::<Sequence>::new(), Prefixes::new(token_bytes));
    loop {
        if active.is_empty() && waiting.is_empty() {
            let Ok(sequence) = arrivals.recv() else { return };
            waiting.push_back(sequence);
        }
        waiting.extend(arrivals.try_iter());
        // One prompt is read at a time, so that the next can start from what they share.
        if active.iter().all(Sequence::has_read_prompt)
            && let Some(mut sequence) = waiting.pop_front_if(|next| {
                let tokens: usize = active.iter().chain([&*next]).map(Sequence::len).sum();
                active.is_empty() || tokens * token_bytes <= ACTIVE_BYTES
            })
        {
            sequence.resume_from(&prefixes);
            active.push(sequence);
        }
        active.retain(Sequence::is_live);
        if active.is_empty() {
            continue;
        }
        match catch_unwind(AssertUnwindSafe(|| advance(network, &mut active, &mut prefixes))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => active.drain(..).for_each(|mut sequence| sequence.fail(broken(&error))),
            // Dropping the sequences tells their callers.
            Err(_) => active.clear(),
        }
    }
}

fn advance(network: &Network, active: &mut [Sequence], prefixes: &mut Prefixes) -> Result<()> {
    let alone = active.len() == 1;
    let mut room = PASS_TOKENS;
    let mut feeds = Vec::new();
    for sequence in active.iter_mut() {
        let feed = sequence.feed(room.max(1), alone);
        room = room.saturating_sub(feed.tokens.len());
        feeds.push(feed);
    }
    let logits = network.pass(&mut feeds)?;
    let outputs: Vec<usize> = feeds.iter().map(|feed| feed.outputs).collect();
    let mut rows = logits.chunks(network.shape.vocabulary);
    for (sequence, outputs) in active.iter_mut().zip(outputs).filter(|(_, outputs)| *outputs > 0) {
        sequence.accept(&rows.by_ref().take(outputs).collect::<Vec<_>>(), prefixes);
    }
    Ok(())
}
