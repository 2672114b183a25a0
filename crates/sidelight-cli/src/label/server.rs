//! HTTP on the loopback address, with limits on what a request may take.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::runtime::Runtime;

use super::guard::Access;
use super::routes::{Reply, Site};

/// The most bytes in a request's body, and in its head. An answer takes some dozens for each target, but a browser adds the
/// cookies of every other server on this machine.
const MAX_BYTES: usize = 64 << 10;
/// A request must arrive within this time.
const PATIENCE: Duration = Duration::from_secs(30);
/// The wait after a connection that could not be accepted, as when no more files can be opened.
const PAUSE: Duration = Duration::from_millis(100);

/// A socket that is bound, and is yet to be served.
pub struct Server {
    runtime: Runtime,
    listener: tokio::net::TcpListener,
    pub address: SocketAddr,
}

impl Server {
    /// On this `port`, or on a free one for 0.
    pub fn bind(port: u16) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(socket) })?;
        Ok(Self { runtime, listener, address })
    }

    /// Answers requests for as long as the process lives.
    pub fn serve(self, site: &Arc<Site>) {
        let mut protocol = http1::Builder::new();
        protocol.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_BYTES);
        self.runtime.block_on(async {
            loop {
                let Ok((stream, _)) = self.listener.accept().await else {
                    tokio::time::sleep(PAUSE).await;
                    continue;
                };
                _ = stream.set_nodelay(true);
                let site = site.clone();
                let service = service_fn(move |request| {
                    let site = site.clone();
                    async { Ok::<_, Infallible>(response(reply(site, request).await)) }
                });
                tokio::spawn(protocol.serve_connection(TokioIo::new(stream), service));
            }
        })
    }
}

async fn reply(site: Arc<Site>, request: Request<Incoming>) -> Reply {
    let (head, body) = request.into_parts();
    let host = head.headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let path = match site.guard.access(host, head.uri.path()) {
        Access::To(path) => path.to_owned(),
        Access::Redirect => return Reply::redirect(site.guard.page()),
        Access::Refused => {
            return Reply::refusal(StatusCode::FORBIDDEN, "Open the address that the command printed.");
        }
    };
    let too_large = || Reply::refusal(StatusCode::PAYLOAD_TOO_LARGE, "The request is too large.");
    if body.size_hint().lower() > MAX_BYTES as u64 {
        return too_large();
    }
    let body = match tokio::time::timeout(PATIENCE, Limited::new(body, MAX_BYTES).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(_)) => return too_large(),
        Err(_) => return Reply::refusal(StatusCode::REQUEST_TIMEOUT, "The request took too long."),
    };
    // Decoding a photo, or waiting for the disk, holds up no other request.
    let replied = tokio::task::spawn_blocking(move || site.reply(&head.method, &path, &body)).await;
    replied.unwrap_or_else(|error| Reply::refusal(StatusCode::INTERNAL_SERVER_ERROR, error))
}

fn response(Reply { status, media_type, policy, location, body }: Reply) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    for (name, value) in [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "no-referrer"),
        // No row and no photo stays on the browser's disk.
        (header::CACHE_CONTROL, "no-store"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.extend(location.and_then(|path| Some((header::LOCATION, HeaderValue::try_from(path).ok()?))));
    response
}
