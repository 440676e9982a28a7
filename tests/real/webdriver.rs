//! Drives headless Chromium through ChromeDriver, for the tests of pages.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::common::Folder;

pub struct Browser {
    driver: Child,
    url: String,
}

impl Browser {
    pub fn start() -> Browser {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn()
            .expect("chromedriver is on PATH");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let port = lines
            .find_map(|line| {
                Some(
                    line.split_once("successfully on port ")?
                        .1
                        .trim_end_matches('.')
                        .to_owned(),
                )
            })
            .unwrap();
        let mut browser = Browser {
            driver,
            url: format!("http://127.0.0.1:{port}/session"),
        };

        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1300,900",
        ];
        if rustix::process::geteuid().is_root() {
            arguments.push("--no-sandbox");
        }
        let wanted = json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn agent() -> ureq::Agent {
        ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .into()
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        let mut response = Self::agent()
            .post(format!("{}{path}", self.url))
            .send(body.to_string())
            .unwrap();
        let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        assert!(response.status().is_success(), "{path}: {answer}");
        answer["value"].clone()
    }

    pub fn act(&self, selector: &str, action: &str, body: Value) {
        let element = self.post(
            "/element",
            json!({"using": "css selector", "value": selector}),
        );
        self.post(
            &format!(
                "/element/{}/{action}",
                element
                    .as_object()
                    .unwrap()
                    .values()
                    .next()
                    .unwrap()
                    .as_str()
                    .unwrap()
            ),
            body,
        );
    }

    /// Runs tflogdiff with `arguments` and opens the HTML report that it writes.
    pub fn open(&self, folder: &Folder, arguments: &str) {
        assert!(folder.run(&format!("{arguments} -o page.html")).code < 2);
        self.post("/url", json!({"url": "about:blank"}));
        self.post(
            "/url",
            json!({"url": format!("file://{}", folder.path("page.html").display())}),
        );
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The text of each visible element that matches the CSS selector.
    pub fn visible(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].filter((it) => it.checkVisibility()).map((it) => (it.innerText ?? it.textContent).trim())";
        serde_json::from_value(self.post(
            "/execute/sync",
            json!({"script": script, "args": [selector]}),
        ))
        .unwrap()
    }

    /// Sends a command of the Chrome DevTools Protocol.
    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": command, "params": parameters}),
        )
    }

    pub fn become_phone(&self) {
        let screen = json!({"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// The addresses that were requested since the last call.
    pub fn requests(&self) -> Vec<String> {
        let entries = self.post("/se/log", json!({"type": "performance"}));
        let mut addresses = Vec::new();
        for entry in entries.as_array().unwrap() {
            let event: Value = entry["message"].as_str().unwrap().parse().unwrap();
            let address = event.pointer("/message/params/request/url");
            addresses.extend(address.and_then(Value::as_str).map(str::to_owned));
        }
        addresses
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = Self::agent().delete(&self.url).call();
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
