//! Records the spans and events of `tracing` with weft.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry().with(weft_tracing::layer()).init();
//! ```

#![warn(missing_docs)]

mod fields;

use std::borrow::Cow;
use std::mem;
use std::time::{Duration, Instant};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;
use weft::dynamic::{self, OpenSpan};

use fields::Fields;

/// A layer that takes the spans and events up to `INFO` while the process has a recorder, and none
/// otherwise.
pub fn layer<S>() -> impl Layer<S> + Send + Sync + 'static
where
    S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
{
    layer_up_to(Level::INFO)
}

/// The same for another level. `tracing` then works out the fields of that level's spans and
/// events even while nobody records.
pub fn layer_up_to<S>(level: Level) -> impl Layer<S> + Send + Sync + 'static
where
    S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
{
    let filter = dynamic_filter_fn(move |metadata, _| *metadata.level() <= level && weft::is_recorded());
    WeftLayer.with_filter(filter.with_max_level_hint(level))
}

/// A span that is closed this long after it was left was waiting, as a cancelled future's is.
const LEAST_SUSPENSION: Duration = Duration::from_millis(1);

struct WeftLayer;

/// A span lasts from when it is first entered until it is closed.
#[derive(Default)]
struct SpanState {
    /// Those that have not been recorded yet. Any that are set after the beginning go on the end.
    fields: Fields,
    open: Option<OpenSpan>,
    /// How often it has been entered and not left.
    depth: usize,
    /// Whether it was left and entered again, as a future's span is for each poll.
    was_suspended: bool,
    left_at: Option<Instant>,
}

/// "target:name", with dots in the target's path. `tracing` names an event after its place in the
/// source, which changes with every edit, so that gets its level instead.
fn name_of(metadata: &Metadata<'static>) -> Cow<'static, str> {
    let target = || metadata.target().replace("::", ".");
    match metadata.name() {
        name if metadata.is_event() && (name.starts_with("event ") || name == "log event") => {
            let level = metadata.level().as_str().to_ascii_lowercase();
            format!("{}:{level}", target()).into()
        }
        name if name.matches(':').count() == 1 => name.into(),
        name => format!("{}:{name}", target()).into(),
    }
}

fn with_state<S>(id: &Id, context: &Context<'_, S>, act: impl FnOnce(&mut SpanState, &Metadata<'static>))
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    if let Some(span) = context.span(id) {
        if let Some(state) = span.extensions_mut().get_mut::<SpanState>() {
            act(state, span.metadata());
        }
    }
}

// A value is formatted before its span's state is locked, since its `Debug` may use `tracing` too.
impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for WeftLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        dynamic::event(&name_of(event.metadata()), &fields.values());
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut state = SpanState::default();
        attributes.record(&mut state.fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().replace(state);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let mut fields = Fields::default();
        values.record(&mut fields);
        with_state(id, &context, |state, _| state.fields.merge(fields));
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        with_state(id, &context, |state, metadata| {
            if state.open.is_none() {
                let mut fields = mem::take(&mut state.fields);
                state.open = Some(OpenSpan::begin(&name_of(metadata), &fields.values()));
            } else if state.depth == 0 {
                state.was_suspended = true;
            }
            state.depth += 1;
        });
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        with_state(id, &context, |state, _| {
            state.depth = state.depth.saturating_sub(1);
            state.left_at = Some(Instant::now());
        });
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        with_state(&id, &context, |state, metadata| {
            if let Some(open) = state.open.take() {
                state.was_suspended |= state
                    .left_at
                    .map_or(false, |time| time.elapsed() > LEAST_SUSPENSION);
                open.end(&name_of(metadata), &state.fields.values(), state.was_suspended);
            }
        });
    }
}
