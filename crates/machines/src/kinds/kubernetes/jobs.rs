//! What a server and a pod agree on: the jobs of `deskglove pod JOB`, and the signs of life that those give.
//!
//! A pod keeps the program of its image and outlasts the server that made it, so later servers rely on all of this.

use std::time::Duration;

/// Runs the keeper, as the pod's first process.
pub const KEEP: &str = "keep";
/// Joins the standard streams to the agent's socket.
pub const AGENT: &str = "agent";
/// Joins the standard streams to the keeper's socket.
pub const KEEPER: &str = "keeper";
/// An image of release 0.1.0 has this job in place of [`KEEPER`]. It passes one line of JSON each way.
pub const RELEASED_ORDER: &str = "order";
/// Writes an archive of the home folder, after its length.
pub const SEND_HOME: &str = "send-home";
/// Unpacks what [`SEND_HOME`] wrote, and answers with one line of JSON.
pub const RECEIVE_HOME: &str = "receive-home";
/// Reads a program after its length, runs it as the agent, and answers with one line of JSON.
pub const REPLACE_AGENT: &str = "replace-agent";

/// An image's program says this of a job that it does not know.
pub const TOO_OLD: &str = "this image's deskglove is too old";
/// Every job but [`KEEP`] writes this to its standard error, to show that its stream still works.
pub const HEARTBEAT: &str = "\0";
pub const HEARTBEAT_PERIOD: Duration = Duration::from_secs(3);
/// The keeper's exit code after SIGTERM, as a shell would report it. After a 0, Kubernetes would not record an eviction.
pub const TOLD_TO_STOP: i32 = 143;
