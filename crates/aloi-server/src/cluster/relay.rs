//! Carries a run's text and its end to the nodes where someone follows it: in bunches, and only while they ask.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use aloi_store::{Radio, StoreError};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use crate::node::Node;
use crate::work::{Live, Watch};

const BUNCH: Duration = Duration::from_millis(25);
const ASK_EVERY: Duration = Duration::from_secs(2);
const FORGET_AFTER: Duration = Duration::from_secs(7);
/// JSON may spell a byte with six.
const PIECE_BYTES: usize = (Radio::MAX_BYTES - 300) / 6;
const RUNS_IN_A_MESSAGE: usize = 200;

#[derive(Serialize, Deserialize)]
enum Message {
    Look,
    /// With `anew`, the whole text is wanted.
    Follow {
        runs: Vec<Arc<str>>,
        anew: bool,
    },
    Piece(Piece),
}

#[derive(Serialize, Deserialize)]
struct Piece {
    run: Arc<str>,
    draft: u64,
    /// Where `text` starts in its draft.
    at: usize,
    text: String,
    tool_events: usize,
    has_ended: bool,
}

/// A run that some node follows, and what was last sent of it.
struct Asked {
    watch: Watch,
    asked_at: Instant,
    sent: Option<(u64, usize, usize)>,
}

struct Relay<'a> {
    node: &'a Node,
    /// Tells this node's drafts from another's.
    salt: u64,
    asked: HashMap<Arc<str>, Asked>,
    /// The runs that this node has asked for.
    following: HashSet<Arc<str>>,
    outgoing: Vec<Message>,
}

pub(super) async fn run(node: &Node) {
    loop {
        if let Ok(radio) = node.store.radio().await {
            let (asked, following, outgoing) = Default::default();
            let _ = Relay { node, salt: fastrand::u64(1..u64::MAX / 2), asked, following, outgoing }.serve(radio).await;
        }
        sleep(Duration::from_secs(1)).await;
    }
}

/// Shows what the database has of a followed run: its tool events, and its end.
pub(super) async fn catch_up(node: &Node, watch: &Watch) -> Result<(), StoreError> {
    let Some(account) = watch.follower() else { return Ok(()) };
    let ended = node.store.run(account, &watch.run).await?.filter(|run| run.status.has_ended());
    watch.tell_of_tools(&node.store.steps(account, &watch.run).await?.unwrap_or_default(), ended.is_some());
    ended.into_iter().for_each(|run| watch.end(run));
    Ok(())
}

impl Relay<'_> {
    async fn serve(mut self, mut radio: Radio) -> Result<(), StoreError> {
        let (cluster, mut bunches, mut reminders) = (&self.node.cluster, interval(BUNCH), interval(ASK_EVERY));
        [&mut bunches, &mut reminders]
            .into_iter()
            .for_each(|ticks| ticks.set_missed_tick_behavior(MissedTickBehavior::Delay));
        loop {
            tokio::select! {
                heard = radio.hear() => match heard {
                    Some(text) => self.hear(&text).await?,
                    None => return Ok(()),
                },
                () = cluster.news.notified() => self.outgoing.push(Message::Look),
                () = cluster.new_follower.notified() => self.ask(false),
                _ = reminders.tick() => self.ask(true),
                _ = bunches.tick(), if !self.asked.is_empty() => self.tell(),
            }
            if !self.outgoing.is_empty() {
                radio
                    .say(
                        &self
                            .outgoing
                            .drain(..)
                            .map(|message| serde_json::to_string(&message))
                            .collect::<Result<Vec<_>, _>>()?,
                    )
                    .await?;
            }
        }
    }

    fn ask(&mut self, reminds: bool) {
        let followed: HashSet<_> =
            self.node.watches.followed_from_afar().into_iter().map(|(_, watch)| Arc::clone(&watch.run)).collect();
        let is_new = |watch: &Arc<str>| {
            !self.following.contains(watch) || self.node.watches.get(watch).subscribe().borrow().mirrored == 0
        };
        let (new, old): (Vec<_>, Vec<_>) = followed.iter().cloned().partition(is_new);
        for (runs, anew) in [(new, true), (old, false)].into_iter().filter(|(_, anew)| *anew || reminds) {
            self.outgoing
                .extend(runs.chunks(RUNS_IN_A_MESSAGE).map(|runs| Message::Follow { runs: runs.to_vec(), anew }));
        }
        self.following = followed;
    }

    fn tell(&mut self) {
        self.asked.retain(|run, asked| {
            let changes = asked.watch.subscribe();
            let live = changes.borrow();
            let (now, has_ended) =
                ((self.salt + live.draft, live.text.len(), live.tool_events.len()), live.ended.is_some());
            if has_ended || (asked.watch.has_worker() && live.started && asked.sent != Some(now)) {
                let mut at = asked.sent.filter(|(draft, ..)| *draft == now.0).map_or(0, |(_, length, _)| length);
                loop {
                    // The stored run has the rest of an ended one's text.
                    let end = if has_ended { at } else { live.text.floor_char_boundary(at + PIECE_BYTES) };
                    let text = live.text[at..end].to_owned();
                    self.outgoing.push(Message::Piece(Piece {
                        run: Arc::clone(run),
                        draft: now.0,
                        at,
                        text,
                        tool_events: now.2,
                        has_ended,
                    }));
                    at = end;
                    if has_ended || at == live.text.len() {
                        break;
                    }
                }
                asked.sent = Some(now);
            }
            !has_ended && asked.asked_at.elapsed() < FORGET_AFTER
        });
    }

    async fn hear(&mut self, text: &str) -> Result<(), StoreError> {
        match serde_json::from_str(text) {
            Ok(Message::Look) => self.node.cluster.look.notify_one(),
            Ok(Message::Follow { runs, anew }) => {
                for run in runs {
                    let sent = self.asked.get(&run).and_then(|asked| asked.sent).filter(|_| !anew);
                    self.asked.insert(
                        Arc::clone(&run),
                        Asked { watch: self.node.watches.get(&run), asked_at: Instant::now(), sent },
                    );
                }
            }
            Ok(Message::Piece(piece)) if self.following.contains(&piece.run) => {
                let watch = self.node.watches.get(&piece.run);
                let known_events = watch.subscribe().borrow().tool_events.len();
                if piece.has_ended || piece.tool_events > known_events {
                    catch_up(self.node, &watch).await?;
                }
                if !piece.has_ended && !watch.has_worker() && !watch.mirror(|live| apply(live, &piece)) {
                    // A piece was missed, so the next reminder asks for the whole.
                    self.following.remove(&piece.run);
                }
            }
            // Or a newer release's, during an upgrade.
            _ => {}
        }
        Ok(())
    }
}

/// Tells whether the piece follows on from what is there.
fn apply(live: &mut Live, piece: &Piece) -> bool {
    if live.mirrored != piece.draft && piece.at == 0 {
        (live.started, live.draft, live.mirrored, live.text) = (true, live.draft + 1, piece.draft, String::new());
    }
    let known = live.text.len().checked_sub(piece.at).filter(|_| live.mirrored == piece.draft);
    known.inspect(|known| live.text.push_str(piece.text.get(*known..).unwrap_or_default())).is_some()
}
