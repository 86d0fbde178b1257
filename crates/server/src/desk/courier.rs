//! Pushes notifications. Each subscription that has any has a task, which sends one at a time and in order.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use eventlets_connect::{Exchange, Letter, Outbound};
use eventlets_model::time::format_duration;
use eventlets_notify::{Delivery, Endpoint, Notification, Reason, Subscription, eventing};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::shared::{Ending, Shared};
use crate::wall_time;

/// Each attempt holds a thread. Receivers that hang can take only the share of their address, or that of retries.
const AT_ONCE: u32 = 2048;
const AT_ONCE_TO_ONE_ADDRESS: usize = 16;
const RETRIES_AT_ONCE: usize = 512;
const FINISH_WITHIN: Duration = Duration::from_secs(1);

pub(super) struct Couriers {
    shared: Arc<Shared>,
    closing: Arc<Ending>,
    attempts: Semaphore,
    retries: Semaphore,
    by_address: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Couriers {
    pub fn new(shared: &Arc<Shared>, closing: &Arc<Ending>) -> Arc<Self> {
        let (attempts, retries) = (Semaphore::new(AT_ONCE as usize), Semaphore::new(RETRIES_AT_ONCE));
        Arc::new(Self {
            shared: shared.clone(),
            closing: closing.clone(),
            attempts,
            retries,
            by_address: Mutex::default(),
        })
    }

    /// Starts one, unless the subscription has one or no need.
    pub fn send(self: &Arc<Self>, subscription: &Arc<Subscription>) {
        let mut queue = subscription.queue();
        if !queue.has_courier && queue.waiting().len() > 0 && subscription.rights.is_some() {
            queue.has_courier = true;
            self.shared.runtime.spawn(self.clone().carry(subscription.clone()));
        }
    }

    pub async fn finish(&self) {
        let _ = tokio::time::timeout(FINISH_WITHIN, self.attempts.acquire_many(AT_ONCE)).await;
    }

    fn share_of(&self, address: &str) -> Arc<Semaphore> {
        let mut all = self.by_address.lock();
        all.get(address).and_then(Weak::upgrade).unwrap_or_else(|| {
            if all.len() == all.capacity() {
                all.retain(|_, share| share.strong_count() > 0);
            }
            let share = Arc::new(Semaphore::new(AT_ONCE_TO_ONE_ADDRESS));
            all.insert(address.to_owned(), Arc::downgrade(&share));
            share
        })
    }

    async fn carry(self: Arc<Self>, subscription: Arc<Subscription>) {
        let (share, mut pause) =
            (self.share_of(subscription.terms().delivery.address().unwrap_or_default()), Duration::ZERO);
        let is_wanted = || !self.closing.is_stopping() && !subscription.is_removed();
        let first = |subscription: &Subscription| subscription.queue().waiting().next().map(|it| it.sequence);
        loop {
            let next = {
                let mut queue = subscription.queue();
                let next = queue.waiting().next().cloned();
                queue.has_courier = next.is_some();
                next
            };
            let Some(next) = next else { return };
            let (sequence, deployed) = (next.sequence, self.shared.deployed());
            let sent = {
                let _of_address = share.acquire().await;
                let _of_retries = if pause.is_zero() { None } else { Some(self.retries.acquire().await) };
                let _attempt = self.attempts.acquire().await;
                if !is_wanted() {
                    return;
                }
                let (own, deployed) = (subscription.clone(), deployed.clone());
                let sent =
                    tokio::task::spawn_blocking(move || deliver(&own, &next, &deployed.outbound)).await;
                sent.unwrap_or_else(|error| Err(error.to_string()))
                    .map(|()| subscription.acknowledge(sequence))
            };
            let Err(cause) = sent else {
                pause = Duration::ZERO;
                continue;
            };
            note_failure(&subscription, cause, deployed.outbound.patience());
            pause = crate::backoff::next_pause(pause);
            // A deployment may be the remedy.
            let until = Instant::now() + pause;
            while Instant::now() < until
                && is_wanted()
                && first(&subscription) == Some(sequence)
                && self.shared.deployed().version == deployed.version
            {
                tokio::time::sleep(crate::backoff::FIRST_PAUSE).await;
            }
        }
    }
}

fn note_failure(subscription: &Arc<Subscription>, cause: String, patience: Duration) {
    let (now, mut queue) = (wall_time(), subscription.queue());
    let since = queue.failure.as_ref().map(|(since, _)| *since);
    queue.failure = Some((since.unwrap_or(now), cause.clone()));
    drop(queue);
    match since {
        None => tracing::warn!(
            subscription = subscription.id,
            error = cause,
            "a receiver fails, and will be retried"
        ),
        Some(since) if now - since >= patience.as_millis() as i64 => {
            let detail = format!(
                "its receiver has failed for {}: {cause}",
                format_duration(patience.as_millis() as i64)
            );
            subscription.end(Reason::DeliveryFailure, detail, now);
        }
        Some(_) => {}
    }
}

/// One attempt. It blocks.
fn deliver(
    subscription: &Subscription,
    notification: &Notification,
    outbound: &Outbound,
) -> Result<(), String> {
    let (terms, id) = (subscription.terms(), format!("{}-{}", subscription.id, notification.sequence));
    let check = |address: &str| match subscription.rights.as_ref().is_some_and(|rights| rights.is_admin)
        || outbound.allows(address)
    {
        true => Ok(()),
        false => Err("its address is no longer in `allow` of [outbound]".to_owned()),
    };
    let push = |to: &Endpoint| {
        let eventing::Push { action, content_type, body } =
            eventing::push(&subscription.id, &terms, to, notification);
        let mut exchange = Exchange::post(&to.address, &content_type, body);
        exchange
            .headers
            .extend((!terms.is_soap_12).then(|| ("soapaction".to_owned(), format!("\"{action}\""))));
        check(&to.address).and_then(|()| outbound.fetch(&exchange)).map(drop)
    };
    // WS-Eventing tells only of an end that the subscriber could not expect.
    let eventing_end = terms.end.as_ref().filter(|_| notification.is_end && terms.manager.is_some());
    match (&terms.delivery, eventing_end, &terms.end_to) {
        (_, Some(end), Some(to)) if end.reason != Reason::Expired => push(to),
        (Delivery::Soap { .. }, Some(_), _) | (Delivery::Atom { .. } | Delivery::Pull, ..) => Ok(()),
        (Delivery::Soap { to }, ..) => push(to),
        (Delivery::Webhook { url, secret }, ..) => {
            let exchange =
                Exchange::post(url, "application/json", notification.json.clone()).signed(secret, &id);
            check(url).and_then(|()| outbound.fetch(&exchange)).map(drop)
        }
        (Delivery::Email { to }, ..) => {
            let subject =
                format!("[{}] {}", terms.name.as_deref().unwrap_or("Eventlets"), notification.event_type());
            check(to).and_then(|()| {
                outbound.mail(&Letter { to, subject: &subject, id: &id, text: &notification.text() })
            })
        }
        (Delivery::Log, ..) => {
            tracing::info!(subscription = subscription.id, event = %notification.json, "notification");
            Ok(())
        }
    }
}
