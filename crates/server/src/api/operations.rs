//! Every route: who may call it, what it takes and gives, and its handler.

use std::pin::Pin;

use axum::http::Method;
use eventlets_engine::Command;
use eventlets_gate::Role;

use super::{
    Call, Reply, app, cluster, console, espt, eventlets, events, instances, intake, letters, network,
    openapi, past, policies, processes, stats, status, stream,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Permit {
    Anyone,
    AnyToken,
    Publish,
    /// Also for a token that is limited to event types.
    ReadEvents,
    ReadState,
    Admin,
}

impl Permit {
    pub fn role(self) -> Option<Role> {
        match self {
            Self::Anyone | Self::AnyToken => None,
            Self::Publish => Some(Role::Publish),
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
    listEvents: GET "/v1/events" ["filter", "from", "to", "kind", "order", "details", "limit", "cursor"] ReadEvents "" -> "EventPage",
        "Lists the history, received and published alike", events::list;
    getEvent: GET "/v1/events/{id}" [] ReadEvents "" -> "EventDetails",
        "Gives one event, and who published it", events::get;
    streamEvents: GET "/v1/stream" ["filter", "kind", "delivery"] ReadEvents "" -> "Stream",
        "Streams live events; Last-Event-ID resumes", stream::subscribe;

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
