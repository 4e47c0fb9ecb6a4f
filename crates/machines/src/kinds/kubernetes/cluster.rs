//! One namespace of a cluster: requests to its API server, and what their refusals mean.

use super::objects::Refusal;
use super::settings::ClusterSettings;
use deskglove_model::error::Cause;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Advice, Code, Error, Result};
use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use kube::config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::{Client, Config};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;
use tokio::sync::{OnceCell, Semaphore};
use tracing::debug;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 32 << 20;
/// A list of many desktops must not flood the API server.
const MAX_REQUESTS_AT_ONCE: usize = 16;
const QUOTED_CHARS: usize = 1000;
/// The API server gives its time in whole seconds, so a smaller difference says nothing.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_secs(3);
const CHECK_THE_ACCESS: &str =
    "ask the user to check that kubectl reaches the cluster with the same kubeconfig and context";

#[derive(Debug, Clone, Copy)]
pub enum Resource {
    Pods,
    Leases,
    NetworkPolicies,
    AccessReviews,
}

/// An answer that the caller must act on. Any other refusal is an error.
pub enum Response<T> {
    Done(T),
    NotFound,
    /// The object exists already, or was changed meanwhile.
    Conflict(Refusal),
}

pub struct Cluster {
    pub settings: ClusterSettings,
    client: OnceCell<Client>,
    pub(super) turns: Semaphore,
    /// How far the API server's clock is ahead of ours.
    clock_offset: Mutex<SignedDuration>,
}

/// The client stays out of this, since it holds credentials.
impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.settings.fmt(f)
    }
}

/// Joins the messages of an error and its sources, since the error's own message often gives only its kind.
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let words = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    words.reduce(|all, next| if all.contains(&next) { all } else { format!("{all}: {next}") }).unwrap_or_default()
}

fn unusable(error: impl std::error::Error + 'static) -> Error {
    // A parser's further lines quote the file, which holds credentials.
    let cause = with_causes(&error).lines().next().unwrap_or_default().to_owned();
    Error::failed(format!("the kubeconfig cannot be used: {cause}")).next(CHECK_THE_ACCESS)
}

fn refusal(status: StatusCode, message: &str) -> Error {
    let message = prefix(message, QUOTED_CHARS);
    let denied = |what: &str| Error::new(Code::NotAllowed, format!("the cluster {what}: {message}"));
    match status {
        StatusCode::FORBIDDEN if message.contains("exceeded quota") => {
            Error::new(Code::LimitExceeded, format!("the namespace's quota is full: {message}"))
                .next(Advice::DeleteDesktopOrRaiseQuota)
        }
        StatusCode::FORBIDDEN if message.contains(" cannot ") => {
            denied("denies a permission").next(Advice::AskForClusterRole)
        }
        StatusCode::FORBIDDEN => denied("refuses it").next("ask the user about the namespace's policies and limits"),
        StatusCode::UNAUTHORIZED => denied("does not accept the credentials").next(CHECK_THE_ACCESS),
        StatusCode::TOO_MANY_REQUESTS => Error::busy(format!("the cluster is overloaded: {message}")),
        _ => Error::failed(format!("the cluster answers {status}: {message}")),
    }
    .with_os_code(status.as_u16())
}

pub fn explain(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) => {
            refusal(StatusCode::from_u16(status.code).unwrap_or(StatusCode::BAD_GATEWAY), &status.message)
        }
        other => unreachable(&with_causes(&other)),
    }
}

pub fn unreachable(cause: &str) -> Error {
    Error::failed(format!("the cluster cannot be reached: {}", prefix(cause, QUOTED_CHARS))).next(CHECK_THE_ACCESS)
}

impl Cluster {
    pub fn new(settings: ClusterSettings) -> Self {
        let turns = Semaphore::new(MAX_REQUESTS_AT_ONCE);
        Self { settings, client: OnceCell::new(), turns, clock_offset: Mutex::default() }
    }

    async fn connect(&self) -> Result<Client> {
        let ClusterSettings { kubeconfig, context, namespace } = &self.settings;
        let options = KubeConfigOptions { context: context.clone(), ..Default::default() };
        // Like kubectl, this passes over the files in KUBECONFIG that do not exist.
        let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let listed = || std::env::split_paths(&list).filter(|path| path.exists()).collect();
        let paths: Vec<_> = kubeconfig.clone().map_or_else(listed, |path| vec![path]);
        let mut config = match &paths[..] {
            [_, ..] => {
                let file =
                    paths.iter().try_fold(Kubeconfig::default(), |all, path| all.merge(Kubeconfig::read_from(path)?));
                Config::from_custom_kubeconfig(file.map_err(unusable)?, &options).await.map_err(unusable)?
            }
            [] if context.is_some() => Config::from_kubeconfig(&options).await.map_err(unusable)?,
            [] => Config::infer().await.map_err(unusable)?,
        };
        config.default_namespace = namespace.clone().unwrap_or(config.default_namespace);
        // Standard input may be the MCP client's, so a credential plugin must not read it.
        config.auth_info.exec.iter_mut().for_each(|plugin| plugin.interactive_mode = Some(ExecInteractiveMode::Never));
        let made = tokio::task::spawn_blocking(|| Client::try_from(config).map_err(unusable));
        match tokio::time::timeout(3 * REQUEST_TIMEOUT, made).await {
            Ok(made) => made.map_err(unusable)?,
            Err(_) => Err(unreachable("the kubeconfig's credential plugin does not end")),
        }
    }

    /// The kubeconfig is read at first use, so a server starts whatever state the cluster is in.
    pub(super) async fn client(&self) -> Result<&Client> {
        self.client.get_or_try_init(|| self.connect()).await
    }

    pub async fn namespace(&self) -> Result<&str> {
        Ok(self.client().await?.default_namespace())
    }

    /// The time by the API server's clock, which all hosts share.
    pub fn now(&self) -> Timestamp {
        Timestamp::now().checked_add(*self.clock_offset.lock()).unwrap_or_else(|_| Timestamp::now())
    }

    fn set_clock(&self, headers: &http::HeaderMap) {
        let date = headers.get(http::header::DATE).and_then(|date| date.to_str().ok());
        if let Some(date) = date.and_then(|date| jiff::fmt::rfc2822::parse(date).ok()) {
            let offset = date.timestamp().duration_since(Timestamp::now());
            *self.clock_offset.lock() = if offset.abs() > CLOCK_TOLERANCE { offset } else { SignedDuration::ZERO };
        }
    }

    pub async fn ask<T: DeserializeOwned>(
        &self,
        resource: Resource,
        build: impl FnOnce(Request) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Response<T>> {
        let (client, namespace) = (self.client().await?, self.namespace().await?);
        let route = match resource {
            Resource::Pods => format!("/api/v1/namespaces/{namespace}/pods"),
            Resource::Leases => format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"),
            Resource::NetworkPolicies => format!("/apis/networking.k8s.io/v1/namespaces/{namespace}/networkpolicies"),
            Resource::AccessReviews => "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".into(),
        };
        let request = build(Request::new(route)).map_err(|error| Error::failed(with_causes(&error)))?;
        let method = request.method().clone();
        let exchange = async {
            let _turn = self.turns.acquire().await;
            let (head, body) = client.send(request.map(Into::into)).await.map_err(explain)?.into_parts();
            self.set_clock(&head.headers);
            let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
            Result::<_>::Ok((head.status, body.map_err(|error| unreachable(&error.to_string()))?.to_bytes()))
        };
        let late = |_| unreachable(&format!("it did not answer within {REQUEST_TIMEOUT:?}")).because(Cause::Timeout);
        let (status, bytes) = tokio::time::timeout(REQUEST_TIMEOUT, exchange).await.map_err(late)??;
        debug!(%method, ?resource, status = status.as_u16(), "the cluster has answered");
        if status.is_success()
            && let Ok(object) = serde_json::from_slice(&bytes)
        {
            return Ok(Response::Done(object));
        }
        let body: Refusal = serde_json::from_slice(&bytes).unwrap_or_default();
        match status {
            StatusCode::NOT_FOUND if body.details.kind == "namespaces" => {
                Err(Error::failed(format!("the cluster has no namespace {}", quoted(namespace))).next(
                    "ask the user to apply what `deskglove manifests` prints, or to mend `namespace` in the config",
                ))
            }
            StatusCode::NOT_FOUND if body.kind == "Status" => Ok(Response::NotFound),
            StatusCode::CONFLICT => Ok(Response::Conflict(body)),
            _ => Err(refusal(status, body.message.as_deref().unwrap_or(&String::from_utf8_lossy(&bytes)))),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, resource: Resource, name: &str) -> Result<Option<T>> {
        Ok(match self.ask(resource, |route| route.get(name, &Default::default())).await? {
            Response::Done(object) => Some(object),
            _ => None,
        })
    }

    pub async fn create<T: DeserializeOwned>(&self, resource: Resource, object: &Value) -> Result<Response<T>> {
        self.ask(resource, |route| route.create(&Default::default(), object.to_string().into_bytes())).await
    }
}
