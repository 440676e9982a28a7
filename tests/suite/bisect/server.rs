//! A file server on loopback for the download tests. It can also misbehave in the ways that real
//! servers do: truncate a file, answer 503 or 403, or demand credentials.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Server {
    pub files: HashMap<String, Vec<u8>>,
    /// A file whose path ends in this is sent with its full `Content-Length` but only 20 bytes.
    pub cut: Option<&'static str>,
    /// How many requests get a 503 first.
    pub busy_answers: usize,
    /// For this many seconds after the first request, answer 503 with that `Retry-After`.
    pub asks_to_wait: Option<u64>,
    pub busy_until: Option<Instant>,
    /// Answer 403 instead of 404 for a missing file, as an S3 bucket does.
    pub forbids_missing: bool,
    /// The `Authorization` header that it requires.
    pub demands: Option<&'static str>,
}

impl Server {
    pub fn of(files: HashMap<String, Vec<u8>>) -> Server {
        Server {
            files,
            ..Server::default()
        }
    }

    /// Starts the server and returns its URL.
    pub fn start(mut self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| self.answer(stream))
        });
        url
    }

    /// Starts the server with TLS, writes its certificate to a file, and returns its host and port.
    #[cfg(target_os = "linux")]
    #[allow(deprecated, reason = "the product is built with ring")]
    pub fn start_tls(mut self, certificate: &std::path::Path) -> String {
        use std::sync::Arc;
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        std::fs::write(certificate, own.cert.pem()).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::ring::default_provider(),
        ))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![own.cert.der().clone()],
            own.signing_key.serialize_der().try_into().unwrap(),
        );
        let (config, listener) = (
            Arc::new(config.unwrap()),
            TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        let host = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                self.answer(rustls::StreamOwned::new(
                    rustls::ServerConnection::new(config.clone()).unwrap(),
                    stream,
                ));
            }
        });
        host
    }

    fn answer(&mut self, mut stream: impl Read + Write) {
        let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(path) = request.first().and_then(|line| line.split(' ').nth(1)) else {
            return;
        };
        let is_allowed = self
            .demands
            .is_none_or(|value| request.iter().any(|header| header.ends_with(value)));
        let wait = self.asks_to_wait.unwrap_or(0);
        let busy_until = *self
            .busy_until
            .get_or_insert(Instant::now() + Duration::from_secs(wait));
        let (status, body) = match self.files.get(path) {
            _ if self.busy_answers > 0 || Instant::now() < busy_until => (503, &[][..]),
            _ if !is_allowed => (401, &[][..]),
            Some(body) => (200, &body[..]),
            None if self.forbids_missing => (403, &[][..]),
            None => (404, &[][..]),
        };
        self.busy_answers = self.busy_answers.saturating_sub(1);
        write!(
            stream,
            "HTTP/1.1 {status} X\r\nRetry-After: {wait}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            body.len()
        )
        .unwrap();
        let is_cut = self.cut.is_some_and(|ending| path.ends_with(ending));
        stream
            .write_all(if is_cut { &body[..20] } else { body })
            .unwrap();
    }
}
