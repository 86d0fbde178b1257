//! The types of the events that Eventlets itself publishes. To ask for one is to ask for its descendants too.

pub const REGISTRY_EVENT: &str = "VRESCoEvent";
pub const USER_EVENT: &str = "UserManagementEvent";
pub const INSTANCE_EVENT: &str = "InstanceLifecycleEvent";

const CHILDREN: [(&str, &[&str]); 9] = [
    (REGISTRY_EVENT, &[USER_EVENT, "ServiceManagementEvent", "BindingInvocationEvent", "QueryingEvent"]),
    (
        USER_EVENT,
        &["UserAddedEvent", "UserModifiedEvent", "UserDeletedEvent", "UserLoginEvent", "UserLogoutEvent"],
    ),
    (
        "ServiceManagementEvent",
        &[
            "ServicePublishedEvent",
            "ServiceModifiedEvent",
            "ServiceDeletedEvent",
            "ServiceActivatedEvent",
            "ServiceDeactivatedEvent",
            "VersioningEvent",
            "MetadataEvent",
            "QoSEvent",
        ],
    ),
    (
        "VersioningEvent",
        &[
            "RevisionPublishedEvent",
            "RevisionActivatedEvent",
            "RevisionDeactivatedEvent",
            "RevisionTagAddedEvent",
            "RevisionTagRemovedEvent",
        ],
    ),
    (
        "MetadataEvent",
        &["ServiceCategoryAddedEvent", "ServiceCategoryModifiedEvent", "ServiceCategoryDeletedEvent"],
    ),
    ("QoSEvent", &["RevisionGetsUnavailableEvent", "RevisionGetsAvailableEvent"]),
    (
        "BindingInvocationEvent",
        &["ServiceInvokedEvent", "ServiceInvocationFailedEvent", "ProxyRebindingEvent"],
    ),
    ("QueryingEvent", &["RegistryQueriedEvent", "ServiceFoundEvent", "NoServiceFoundEvent"]),
    (
        INSTANCE_EVENT,
        &[
            "InstanceCreatedEvent",
            "InstancePausedEvent",
            "InstanceResumedEvent",
            "InstanceExpiredEvent",
            "InstanceRemovedEvent",
        ],
    ),
];

pub fn children(event_type: &str) -> &'static [&'static str] {
    CHILDREN.iter().find(|(parent, _)| *parent == event_type).map_or(&[], |(_, children)| children)
}

/// The type, and all below it.
pub fn with_descendants(event_type: &str) -> Vec<&str> {
    [event_type]
        .into_iter()
        .chain(children(event_type).iter().flat_map(|child| with_descendants(child)))
        .collect()
}

/// The type, its parent, and so on.
pub fn with_ancestors(event_type: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(event_type), |child| {
        CHILDREN.iter().find(|(_, children)| children.contains(child)).map(|(parent, _)| *parent)
    })
}

pub fn is_a(event_type: &str, ancestor: &str) -> bool {
    with_ancestors(event_type).any(|each| each == ancestor)
}
