//! A minimal HTTP server on loopback, which stands in for an API. A test supplies a function that
//! turns each request into a response.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

/// Starts a server and returns its URL. `answer` takes a request's first line and its body, and
/// returns the status and the response body.
pub fn serve(answer: impl Fn(&str, &str) -> (u16, Vec<u8>) + Send + Sync + 'static) -> String {
    serve_with_headers(move |head, body| {
        let (status, content) = answer(&head[0], body);
        (status, String::new(), content)
    })
}

/// Like `serve`, but `answer` takes the request line and all headers. It also returns extra
/// response headers, each ending in CRLF.
pub fn serve_with_headers(
    answer: impl Fn(&[String], &str) -> (u16, String, Vec<u8>) + Send + Sync + 'static,
) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                let mut reader = BufReader::new(&stream);
                let head: Vec<_> = reader
                    .by_ref()
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let length = head.iter().find_map(|line| {
                    line.to_lowercase()
                        .strip_prefix("content-length: ")?
                        .parse()
                        .ok()
                });
                let mut body = String::new();
                reader
                    .take(length.unwrap_or(0))
                    .read_to_string(&mut body)
                    .unwrap();
                let (status, headers, content) = answer(&head, &body);
                let head = format!(
                    "HTTP/1.1 {status} X\r\n{headers}Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    content.len()
                );
                stream
                    .write_all(&[head.as_bytes(), &content].concat())
                    .unwrap();
            });
        }
    });
    url
}
