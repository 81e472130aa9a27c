//! What a client needs from whoever owns it.

/// What lies at the two ends of a client: the server's znodes, and the client's own process.
pub(crate) trait Handler<Q, R> {
    /// Applies a request of the client's session number `session`.
    fn serve(&mut self, session: u32, request: Q) -> R;

    /// That session expired or was closed.
    fn end_session(&mut self, session: u32);

    /// Queues an event for the process, which acts on it once the client has returned.
    fn on_event(&mut self, event: ClientEvent<R>);

    /// Whether an event is queued or the server has done something. `Client::advance` then stops.
    fn has_events(&self) -> bool;
}

/// What the client tells its process.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ClientEvent<R> {
    Connected,
    Disconnected,
    /// The answer to the oldest call, or a watch's notification.
    Received(R),
    /// A call failed on its last try, and those behind it were dropped.
    CallFailed,
    SessionLost,
}
