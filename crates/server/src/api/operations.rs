//! Every route: who may call it, what it takes and gives, and its handler.

use std::pin::Pin;

use axum::http::Method;
use eventlets_engine::Command;
use eventlets_gate::Role;
use eventlets_registry::Registry;

use super::desk::at_desk;
use super::{
    Call, Reply, app, cluster, console, espt, eventing, eventlets, events, instances, intake, letters,
    network, openapi, past, policies, processes, query, registry, sensors, stats, status, stream,
    subscriptions,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Permit {
    Anyone,
    AnyToken,
    Publish,
    /// The same role, but not for a token that is limited to event types.
    Act,
    /// Also for a token that is limited to event types.
    ReadEvents,
    ReadState,
    Admin,
}

impl Permit {
    pub fn role(self) -> Option<Role> {
        match self {
            Self::Anyone | Self::AnyToken => None,
            Self::Publish | Self::Act => Some(Role::Publish),
            Self::ReadEvents | Self::ReadState => Some(Role::Read),
            Self::Admin => Some(Role::Admin),
        }
    }
}

pub(super) struct Operation {
    pub id: &'static str,
    pub method: Method,
    pub path: &'static str,
    pub permit: Permit,
    pub summary: &'static str,
    pub query: &'static [&'static str],
    /// Names in the components of `openapi.json`; empty for none.
    pub body: &'static str,
    pub response: &'static str,
    pub handler: fn(Call) -> Pin<Box<dyn Future<Output = Reply> + Send>>,
}

macro_rules! operations {
    ($($id:ident: $method:ident $path:literal $query:tt $permit:ident $body:literal -> $response:literal, $summary:literal, $handler:expr;)*) => {
        pub(super) fn all() -> Vec<Operation> {
            vec![$(Operation {
                id: stringify!($id),
                method: Method::$method,
                path: $path,
                permit: Permit::$permit,
                summary: $summary,
                query: &$query,
                body: $body,
                response: $response,
                handler: |call| Box::pin(($handler)(call)),
            }),*]
        }
    };
}

operations! {
    publish: POST "/v1/events" ["time", "timeUnit", "timeFormat", "dateOrder", "type", "text", "number", "decimal", "encoding", "layout"] Publish "Events" -> "Receipt",
        "Takes a batch as one, and answers once it is handled and durable", intake::publish;
    listEvents: GET "/v1/events" ["filter", "type", "words", "correlation", "id", "from", "to", "kind", "order", "rank", "weights", "details", "limit", "cursor"] ReadEvents "" -> "EventPage",
        "Lists the history, received and published alike", events::list;
    getEvent: GET "/v1/events/{id}" [] ReadEvents "" -> "EventDetails",
        "Gives one event, and who published it", events::get;
    streamEvents: GET "/v1/stream" ["filter", "kind", "delivery"] ReadEvents "" -> "Stream",
        "Streams live events; Last-Event-ID resumes", stream::subscribe;
    queryEvents: POST "/v1/query" ["from", "to", "kind", "time", "latest", "limit"] ReadEvents "Source" -> "Rows",
        "Runs EPL over a past range", query::run;
    listCorrelations: GET "/v1/correlations" [] ReadEvents "" -> "Correlations", "Lists the correlation sets", events::correlations;
    getLags: GET "/v1/lags" [] ReadState "" -> "Lags",
        "Gives how far the index and the subscriptions are behind the log", |call| at_desk(call, events::lags);

    addSubscription: POST "/v1/subscriptions" [] ReadEvents "NewSubscription" -> "Subscription",
        "Subscribes (201)", |call| at_desk(call, subscriptions::add);
    listSubscriptions: GET "/v1/subscriptions" ["limit", "cursor"] ReadEvents "" -> "SubscriptionPage",
        "Lists the caller's subscriptions, or for an admin all", |call| at_desk(call, subscriptions::list);
    getSubscription: GET "/v1/subscriptions/{id}" [] ReadEvents "" -> "Subscription",
        "Gives a subscription's status", |call| at_desk(call, subscriptions::get);
    renewSubscription: POST "/v1/subscriptions/{id}/renew" [] ReadEvents "Renewal" -> "Subscription",
        "Moves its expiry", |call| at_desk(call, subscriptions::renew);
    deleteSubscription: DELETE "/v1/subscriptions/{id}" [] ReadEvents "" -> "",
        "Unsubscribes, or cancels another's with a notice", |call| at_desk(call, subscriptions::delete);
    pullNotifications: GET "/v1/subscriptions/{id}/notifications" ["after", "wait", "limit"] ReadEvents "" -> "Notifications",
        "Acknowledges notifications, and gives the next", |call| at_desk(call, subscriptions::pull);
    getFeed: GET "/v1/feeds/{id}" [] Anyone "" -> "Text", "Gives a subscription's Atom feed", |call| at_desk(call, subscriptions::feed);
    getEventingWsdl: GET "/ws/eventing" [] Anyone "" -> "Text", "Describes WS-Eventing", eventing::wsdl;
    callEventing: POST "/ws/eventing" [] ReadEvents "Source" -> "Text", "Takes SOAP 1.1 or 1.2", |call| at_desk(call, eventing::answer);

    listUsers: GET "/v1/registry/users" ["limit", "cursor"] Admin "" -> "UserPage", "Lists the users",
        |call| at_desk(call, |call, desk| registry::list(call, desk, "users", |all, after| Box::new(all.users(after))));
    addUser: POST "/v1/registry/users" [] Admin "User" -> "User", "Adds a user (201)", |call| at_desk(call, registry::put_user);
    getUser: GET "/v1/registry/users/{user}" [] Admin "" -> "User", "Gives a user",
        |call| at_desk(call, |call, desk| registry::get(call, desk, Registry::user));
    changeUser: PATCH "/v1/registry/users/{user}" [] Admin "User" -> "User", "Changes a user", |call| at_desk(call, registry::put_user);
    deleteUser: DELETE "/v1/registry/users/{user}" [] Admin "" -> "", "Deletes a user who owns nothing",
        |call| at_desk(call, |call, desk| registry::delete(call, desk, |all, user, _| all.delete_user(user)));
    listCategories: GET "/v1/registry/categories" ["limit", "cursor"] ReadState "" -> "CategoryPage", "Lists the categories",
        |call| at_desk(call, |call, desk| registry::list(call, desk, "categories", |all, after| Box::new(all.categories(after))));
    addCategory: POST "/v1/registry/categories" [] Admin "Category" -> "Category", "Adds a category (201)",
        |call| at_desk(call, registry::put_category);
    getCategory: GET "/v1/registry/categories/{category}" [] ReadState "" -> "Category", "Gives a category",
        |call| at_desk(call, |call, desk| registry::get(call, desk, Registry::category));
    changeCategory: PATCH "/v1/registry/categories/{category}" [] Admin "Category" -> "Category", "Changes a category",
        |call| at_desk(call, registry::put_category);
    deleteCategory: DELETE "/v1/registry/categories/{category}" [] Admin "" -> "", "Deletes an empty category",
        |call| at_desk(call, |call, desk| registry::delete(call, desk, |all, category, _| all.delete_category(category)));
    listServices: GET "/v1/registry/services" ["limit", "cursor"] ReadState "" -> "ServicePage", "Lists the services, and the eventlets",
        |call| at_desk(call, |call, desk| registry::list(call, desk, "services", |all, after| Box::new(all.services(after))));
    addService: POST "/v1/registry/services" ["endpoint"] Act "NewService" -> "Service", "Publishes a service (201)",
        |call| at_desk(call, registry::add_service);
    getService: GET "/v1/registry/services/{service}" [] ReadState "" -> "Service", "Gives a service, with its revisions",
        |call| at_desk(call, |call, desk| registry::get(call, desk, Registry::service));
    changeService: PATCH "/v1/registry/services/{service}" [] Act "ServiceSettings" -> "Service", "Changes, activates or deactivates a service",
        |call| at_desk(call, |call, desk| registry::change(call, desk, Registry::change_service));
    deleteService: DELETE "/v1/registry/services/{service}" [] Act "" -> "", "Deletes a service, with its revisions",
        |call| at_desk(call, |call, desk| registry::delete(call, desk, Registry::delete_service));
    addRevision: POST "/v1/registry/services/{service}/revisions" ["endpoint"] Act "NewRevision" -> "Revision", "Publishes a revision (201)",
        |call| at_desk(call, registry::add_revision);
    findRevisions: GET "/v1/registry/revisions" ["service", "category", "tag", "where", "inactive", "limit", "cursor"] ReadState "" -> "RevisionPage",
        "Queries the registry by metadata and quality", |call| at_desk(call, registry::query);
    getRevision: GET "/v1/registry/revisions/{revision}" [] ReadState "" -> "Revision", "Gives a revision, with its quality",
        |call| at_desk(call, |call, desk| registry::get(call, desk, Registry::revision));
    changeRevision: PATCH "/v1/registry/revisions/{revision}" [] Act "RevisionSettings" -> "Revision", "Changes, activates or deactivates a revision",
        |call| at_desk(call, |call, desk| registry::change(call, desk, Registry::change_revision));
    getDocument: GET "/v1/registry/revisions/{revision}/document" [] ReadState "" -> "Text", "Gives its OpenAPI or WSDL",
        |call| at_desk(call, registry::document);
    tagRevision: PUT "/v1/registry/revisions/{revision}/tags/{tag}" [] Act "" -> "Revision", "Adds a tag",
        |call| at_desk(call, |call, desk| registry::tag(call, desk, true));
    untagRevision: DELETE "/v1/registry/revisions/{revision}/tags/{tag}" [] Act "" -> "Revision", "Takes a tag away",
        |call| at_desk(call, |call, desk| registry::tag(call, desk, false));
    feedRegistry: POST "/v1/registry/events" [] Publish "FedEvents" -> "Accepted", "Takes a client's invocation and quality events",
        |call| at_desk(call, registry::feed);
    invoke: POST "/v1/invoke" ["service", "category", "tag", "revision", "where", "strategy", "operation"] Act "Any" -> "Any",
        "Calls the revision that the registry chooses", registry::invoke;
    beginSession: POST "/v1/session" [] AnyToken "" -> "", "Tells the registry of a sign-in",
        |call| at_desk(call, |call, desk| registry::session(call, desk, true));
    endSession: DELETE "/v1/session" [] AnyToken "" -> "", "Tells the registry of a sign-out",
        |call| at_desk(call, |call, desk| registry::session(call, desk, false));

    listEventlets: GET "/v1/eventlets" [] ReadState "" -> "EventletList", "Lists the eventlets", eventlets::list;
    getEventlet: GET "/v1/eventlets/{name}" [] ReadState "" -> "Eventlet",
        "Gives an eventlet, with its source", eventlets::get;
    deployEventlet: PUT "/v1/eventlets/{name}" ["dryRun"] Admin "Source" -> "Deployment",
        "Adds an eventlet (201) or upgrades it", app::put_eventlet;
    undeployEventlet: DELETE "/v1/eventlets/{name}" [] Admin "" -> "Deployment",
        "Removes all its instances, then the eventlet", app::delete_eventlet;
    getApp: GET "/v1/app" ["version"] Admin "" -> "App", "Gives the files of the app", app::get;
    deployApp: PUT "/v1/app" ["dryRun"] Admin "App" -> "Deployment", "Deploys a whole app, all or nothing", app::put;
    checkApp: POST "/v1/app/check" [] Admin "App" -> "Findings",
        "Loads an app, and gives what is wrong with it and where", app::check;
    getNetwork: GET "/v1/network" [] ReadState "" -> "Network", "Gives who feeds whom", network::get;
    listVersions: GET "/v1/app/versions" [] ReadState "" -> "Versions", "Lists the last 50 versions", app::versions;
    rollBack: POST "/v1/app/rollback" ["version", "dryRun"] Admin "" -> "Deployment",
        "Deploys an earlier version again, by default the one before", app::rollback;

    listInstances: GET "/v1/eventlets/{name}/instances" ["prefix", "filter", "status", "limit", "cursor"] ReadState "" -> "InstancePage",
        "Lists instances in key order; the filter is over their state", instances::list;
    getInstance: GET "/v1/eventlets/{name}/instances/{key}" ["keyText"] ReadState "" -> "Instance",
        "Gives an instance", instances::get;
    instantiate: PUT "/v1/eventlets/{name}/instances/{key}" ["keyText"] Admin "Instantiation" -> "Instance",
        "Creates an instance (201), or replaces its parameters or validity", instances::put;
    deleteInstance: DELETE "/v1/eventlets/{name}/instances/{key}" ["keyText"] Admin "" -> "Instance",
        "Completes an instance", |call| instances::command(call, Command::Complete);
    completeInstance: POST "/v1/eventlets/{name}/instances/{key}/complete" ["keyText"] Admin "" -> "Instance",
        "Ends an instance with the reason `completed`", |call| instances::command(call, Command::Complete);
    removeInstance: POST "/v1/eventlets/{name}/instances/{key}/remove" ["keyText"] Admin "" -> "Instance",
        "Ends an instance with the reason `removed`", |call| instances::command(call, Command::Remove);
    pauseInstance: POST "/v1/eventlets/{name}/instances/{key}/pause" ["keyText"] Admin "" -> "Instance",
        "Pauses an instance", |call| instances::command(call, Command::Pause);
    resumeInstance: POST "/v1/eventlets/{name}/instances/{key}/resume" ["keyText"] Admin "" -> "Instance",
        "Resumes an instance", |call| instances::command(call, Command::Resume);
    traceInstance: GET "/v1/eventlets/{name}/instances/{key}/trace" ["keyText", "from", "to", "limit"] ReadState "" -> "Trace",
        "Gives the latest steps of an instance's timeline", past::trace;

    completeEventlet: POST "/v1/eventlets/{name}/complete" [] Admin "" -> "Count",
        "Completes all instances of an eventlet", |call| eventlets::command(call, Command::Complete);
    removeEventlet: POST "/v1/eventlets/{name}/remove" [] Admin "" -> "Count",
        "Removes all instances of an eventlet", |call| eventlets::command(call, Command::Remove);
    pauseEventlet: POST "/v1/eventlets/{name}/pause" ["scope"] Admin "" -> "Count",
        "Pauses an eventlet", |call| eventlets::command(call, Command::Pause);
    resumeEventlet: POST "/v1/eventlets/{name}/resume" ["scope"] Admin "" -> "Count",
        "Resumes an eventlet", |call| eventlets::command(call, Command::Resume);
    pauseAll: POST "/v1/pause" ["scope"] Admin "" -> "Count",
        "Pauses every eventlet", |call| eventlets::command(call, Command::Pause);
    resumeAll: POST "/v1/resume" ["scope"] Admin "" -> "Count",
        "Resumes every eventlet", |call| eventlets::command(call, Command::Resume);

    listPolicies: GET "/v1/policies" [] ReadState "" -> "Policies",
        "Lists the policies, with their statistics and latest firings", policies::list;
    getModel: GET "/v1/model" [] ReadState "" -> "Model", "Gives the concepts, relationships and actions", policies::model;
    getMap: GET "/v1/map" ["window", "limit"] ReadState "" -> "Map", "Gives the areas, and where entities are", policies::map;

    listProcesses: GET "/v1/processes" [] ReadState "" -> "Processes", "Lists the processes", processes::list;
    getProcess: GET "/v1/processes/{name}" [] ReadState "" -> "Process", "Gives a process, as BPMN with a diagram", processes::get;
    countTokens: GET "/v1/processes/{name}/tokens" [] ReadState "" -> "Tokens", "Counts the tokens at each element", processes::tokens;
    listTasks: GET "/v1/processes/{name}/tasks" ["limit", "cursor"] ReadState "" -> "TaskPage",
        "Lists the open user tasks, by instance", processes::tasks;
    completeTask: POST "/v1/processes/{name}/instances/{key}/tasks/{task}" ["keyText", "token"] Publish "Variables" -> "Completion",
        "Completes a user task, and sets variables", processes::complete;
    convertModel: POST "/v1/convert" [] Admin "Source" -> "Process", "Gives BPMN or EPML as BPMN with a diagram", processes::convert;
    translatePatterns: POST "/v1/patterns/translate" [] Admin "Source" -> "Patterns", "Gives the query of each pattern in BPMN", sensors::translate;
    listSensors: GET "/v1/sensors" ["observes", "at", "near", "limit"] ReadState "" -> "Sensors",
        "Finds described sensors", |call| at_desk(call, sensors::list);
    notify: POST "/ws/notification/{id}" [] Anyone "Source" -> "Text",
        "Takes WS-BaseNotification from a sensor that was subscribed to", |call| at_desk(call, sensors::notify);
    getModdle: GET "/moddle.json" [] Anyone "" -> "Document", "Describes our extensions of BPMN to bpmn-js", processes::moddle;

    listEspts: GET "/v1/espt" [] ReadState "" -> "Espts", "Lists the stream tasks that other engines have registered", espt::list;
    esptRegister: PUT "/v1/espt/{name}" [] Admin "Espt" -> "Espt", "EsptRegister: lets events create the eventlet's instances", espt::register;
    esptUnregister: DELETE "/v1/espt/{name}" [] Admin "" -> "Espt", "Gives the eventlet its own filter and key back", espt::unregister;
    esptInstantiate: PUT "/v1/espt/{name}/instances/{key}" ["keyText", "wait"] Admin "Espt" -> "EsptProgress",
        "EsptInstantiate: starts an instance, unless that has been done", espt::instantiate;
    esptAwait: GET "/v1/espt/{name}/instances/{key}" ["keyText", "wait"] ReadState "" -> "EsptProgress",
        "Gives how far an instance is", espt::progress;
    esptComplete: POST "/v1/espt/{name}/instances/{key}/complete" ["keyText", "wait"] Admin "Espt" -> "EsptProgress",
        "EsptComplete: shuts an instance down", espt::complete;
    getEsptWsdl: GET "/ws/espt" [] Anyone "" -> "Text", "Describes the same over SOAP", espt::wsdl;
    callEspt: POST "/ws/espt" [] Admin "Source" -> "Text", "Takes SOAP 1.1 or 1.2", espt::soap;

    listDeadLetters: GET "/v1/dead-letters" ["eventlet", "limit", "cursor"] ReadState "" -> "DeadLetterPage",
        "Lists dead letters, oldest first", letters::list;
    retryDeadLetter: POST "/v1/dead-letters/{id}/retry" [] Admin "" -> "Retried",
        "Runs the failed hook again, with today's code", letters::retry;
    discardDeadLetter: DELETE "/v1/dead-letters/{id}" [] Admin "" -> "", "Discards a dead letter", letters::discard;

    getClock: GET "/v1/clock" [] ReadEvents "" -> "Clock", "Gives the engine's clock", status::clock;
    advanceClock: POST "/v1/clock" [] Admin "Advance" -> "Clock", "Advances event time", status::advance;
    replay: POST "/v1/replay" ["from", "limit"] Admin "App" -> "Comparison",
        "Runs stored history against other code, without side effects", past::replay;
    listReplies: GET "/v1/replies" [] Admin "" -> "Lines", "Gives the logged replies, for `run --replies`", past::replies;
    getCluster: GET "/v1/cluster" [] ReadState "" -> "Cluster", "Gives the nodes, and each partition's owner and lag", cluster::get;
    listSources: GET "/v1/sources" [] ReadState "" -> "Sources", "Gives each source's health", status::sources;
    listSinks: GET "/v1/sinks" [] ReadState "" -> "Sinks", "Gives each sink's lag and error", status::sinks;
    backUp: GET "/v1/backup" [] Admin "" -> "Archive", "Streams a backup, for `eventlets restore`", past::backup;
    getStats: GET "/v1/stats" [] ReadState "" -> "Stats", "Gives the counters of all nodes together", stats::get;
    getAccess: GET "/v1/access" [] AnyToken "" -> "Access", "Gives what the caller may do", status::access;
    getMetrics: GET "/metrics" [] ReadState "" -> "Text", "Gives metrics for Prometheus", status::metrics;
    getHealth: GET "/healthz" [] Anyone "" -> "Health", "Is 200 while the server takes events", status::health;
    getOpenApi: GET "/openapi.json" [] Anyone "" -> "Document", "Gives this document", openapi::get;
    getHome: GET "/" [] Anyone "" -> "Text", "Gives the console", console::page;
    getConsoleFile: GET "/console/{file}" [] Anyone "" -> "Text", "Gives a script or style of the console", console::file;
}
