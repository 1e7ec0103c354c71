//! One reply being decoded.
//!
//! A pass is fed the chosen token, all that the grammar then forces, and a guess at what follows. The logits show how
//! much of the guess the model would have chosen itself, so guessing changes the speed and never the reply.

use std::sync::Arc;

use aloi_model::{Failure, Reply, Stop, Usage};
use anyhow::Result;
use llguidance::Matcher;
use llguidance::toktrie::TokenizerEnv;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::steer::{self, Steering};
use super::{Prefixes, guess, sample, shared_length};
use crate::broken;
use crate::network::{Feed, Memory};
use crate::prompt::Task;
use crate::vocabulary::Vocabulary;

/// The kernels take this many rows at once, so a pass costs about the same for any number up to it.
const FREE_ROWS: usize = 8;
/// Guessed tokens for each sequence when several share a pass, where every row has its price.
const SHARED_GUESS: usize = 2;
/// With no limit set, a reply may take this many tokens more than twice its prompt.
const SPARE_REPLY_TOKENS: usize = 512;

pub(crate) enum Event {
    Text(String),
    Done(Result<Reply, Failure>),
}

pub(crate) struct Sequence {
    task: Task,
    steering: Option<Steering>,
    vocabulary: Arc<Vocabulary>,
    matcher: Option<Matcher>,
    /// The prompt, then the reply so far.
    tokens: Vec<u32>,
    prompt_length: usize,
    max_length: usize,
    memory: Memory,
    has_read_prompt: bool,
    guess: Vec<u32>,
    reply: Vec<u8>,
    /// Bytes of `reply` that the caller has been sent.
    sent: usize,
    /// `None` once the reply has ended.
    events: Option<UnboundedSender<Event>>,
}

impl Sequence {
    pub fn new(
        task: Task,
        prompt: Vec<u32>,
        matcher: Option<Matcher>,
        context: usize,
        vocabulary: Arc<Vocabulary>,
    ) -> (Self, UnboundedReceiver<Event>) {
        let (events, receiver) = unbounded_channel();
        let reply_tokens = task.max_output_tokens.map_or(2 * prompt.len() + SPARE_REPLY_TOKENS, |cap| cap as usize);
        let mut sequence = Self {
            steering: task.schema.as_ref().map(|schema| Steering::new(&task, schema.value())),
            task,
            vocabulary,
            matcher,
            prompt_length: prompt.len(),
            max_length: context.min(prompt.len() + reply_tokens),
            tokens: prompt,
            memory: Memory::default(),
            has_read_prompt: false,
            guess: Vec::new(),
            reply: Vec::new(),
            sent: 0,
            events: Some(events),
        };
        let started = sequence.take_forced();
        sequence.settle(started);
        (sequence, receiver)
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn has_read_prompt(&self) -> bool {
        self.has_read_prompt
    }

    /// Whether the reply is unfinished and someone still waits for it.
    pub fn is_live(&self) -> bool {
        self.events.as_ref().is_some_and(|events| !events.is_closed())
    }

    pub fn resume_from(&mut self, prefixes: &Prefixes) {
        // The last token is always fed, since its logits are needed.
        self.memory = prefixes.longest(&self.tokens[..self.tokens.len() - 1]);
    }

    /// Up to `room` of the tokens that the network has not seen, and a guess if they all fit.
    pub fn feed(&mut self, room: usize, alone: bool) -> Feed<'_> {
        let unseen = self.tokens.len() - self.memory.len();
        let spare = if alone { unseen.next_multiple_of(FREE_ROWS) - unseen } else { SHARED_GUESS };
        let fits = unseen <= room;
        self.guess = if fits { self.guess(spare.min(self.max_length - self.tokens.len())) } else { Vec::new() };
        let tokens = [&self.tokens[self.memory.len()..][..unseen.min(room)], &self.guess].concat();
        Feed { memory: &mut self.memory, tokens, outputs: if fits { 1 + self.guess.len() } else { 0 } }
    }

    fn guess(&mut self, limit: usize) -> Vec<u32> {
        let Some(bytes) = guess::continuation(self.task.source.as_bytes(), &self.reply) else { return Vec::new() };
        let mut tokens =
            self.vocabulary.tokenize_bytes(bytes.utf8_chunks().next().map_or(&[], |chunk| chunk.valid().as_bytes()));
        tokens.truncate(limit);
        if let Some(matcher) = &mut self.matcher {
            tokens.truncate(matcher.validate_tokens(&tokens).unwrap_or(0));
        }
        tokens
    }

    /// Takes the logits after the last real token and after each guessed one.
    pub fn accept(&mut self, logits: &[&[f32]], prefixes: &mut Prefixes) {
        let start = self.tokens.len();
        if !std::mem::replace(&mut self.has_read_prompt, true) {
            prefixes.keep(&self.tokens[..self.prompt_length], &self.memory);
        }
        let mut progress = Ok(None);
        while matches!(progress, Ok(None)) && self.guess.starts_with(&self.tokens[start..]) {
            progress = self.extend(logits[self.tokens.len() - start]);
        }
        self.memory.truncate(start + shared_length(&self.guess, &self.tokens[start..]));
        self.settle(progress);
    }

    /// Adds one chosen token and those that it forces. Gives the reason to stop, if there is one.
    fn extend(&mut self, logits: &[f32]) -> Result<Option<Stop>> {
        let token = self.choose(logits)?;
        if self.vocabulary.ends.contains(&token) {
            return Ok(Some(Stop::Finished));
        }
        if let Some(matcher) = &mut self.matcher {
            matcher.consume_token(token)?;
        }
        self.push(token);
        self.take_forced()
    }

    fn choose(&mut self, logits: &[f32]) -> Result<u32> {
        let Self { steering, vocabulary, matcher, reply, .. } = self;
        let penalty =
            |token| steering.as_ref().map_or(0.0, |steering| steering.penalty(reply, vocabulary.bytes(token)));
        let token = sample::choose(logits, matcher.as_mut(), self.task.temperature, penalty)?;
        if let Some(matcher) = matcher
            && let Some(twin) = steer::closing_twin(reply, vocabulary.bytes(token))
            && let Some(closing) = vocabulary.tok_trie().token_id(&twin)
            && logits[closing as usize] + steer::CLOSING > logits[token as usize]
            && matcher.validate_tokens(&[closing])? == 1
        {
            return Ok(closing);
        }
        Ok(token)
    }

    fn take_forced(&mut self) -> Result<Option<Stop>> {
        let forced = self.matcher.as_mut().filter(|matcher| !matcher.is_stopped()).map(Matcher::consume_ff_tokens);
        let room = self.max_length - self.tokens.len();
        forced.iter().flatten().take(room).for_each(|&token| self.push(token));
        if let Some(error) = self.matcher.as_ref().and_then(Matcher::get_error) {
            anyhow::bail!("{}", error.lines().next().unwrap_or_default());
        }
        let is_whole =
            forced.map_or(0, |forced| forced.len()) <= room && self.matcher.as_ref().is_some_and(Matcher::is_stopped);
        Ok(match () {
            () if is_whole => Some(Stop::Finished),
            () if self.tokens.len() >= self.max_length || self.loops() => Some(Stop::Length),
            () => None,
        })
    }

    /// Repetition that the source has too is a copy, not a loop.
    fn loops(&self) -> bool {
        guess::looping_tail(&self.tokens[self.prompt_length..]).is_some_and(|span| {
            let tail = self.tokens[self.tokens.len() - span..].iter().flat_map(|&token| self.vocabulary.bytes(token));
            let letters =
                |bytes: &mut dyn Iterator<Item = &u8>| -> Vec<u8> { bytes.copied().filter(steer::is_letter).collect() };
            let repeated = letters(&mut { tail });
            repeated.is_empty()
                || memchr::memmem::find(&letters(&mut self.task.source.as_bytes().iter()), &repeated).is_none()
        })
    }

    fn push(&mut self, token: u32) {
        self.tokens.push(token);
        self.reply.extend_from_slice(self.vocabulary.bytes(token));
    }

    /// Sends the new text, and the reply if it has ended.
    fn settle(&mut self, progress: Result<Option<Stop>>) {
        let whole_characters = self.reply[self.sent..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if let Some(events) = self.events.as_ref().filter(|_| !whole_characters.is_empty()) {
            let _ = events.send(Event::Text(whole_characters.to_owned()));
            self.sent += whole_characters.len();
        }
        match progress {
            Ok(None) => {}
            Ok(Some(stop)) => {
                let (input_tokens, output_tokens) =
                    (self.prompt_length as u64, (self.tokens.len() - self.prompt_length) as u64);
                let usage = Some(Usage { input_tokens, cached_input_tokens: 0, output_tokens });
                self.end(Ok(Reply {
                    text: String::from_utf8_lossy(&self.reply).into_owned(),
                    stop,
                    usage,
                    ..Reply::default()
                }));
            }
            Err(error) => self.fail(broken(error)),
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.end(Err(failure));
    }

    fn end(&mut self, result: Result<Reply, Failure>) {
        if let Some(events) = self.events.take() {
            // A caller that has gone needs no answer.
            let _ = events.send(Event::Done(result));
        }
    }
}
