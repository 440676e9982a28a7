//! Opens the HTML report in Chromium, through ChromeDriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::common::{Folder, root};

struct Browser {
    driver: Child,
    url: String,
}

impl Browser {
    fn start() -> Browser {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn()
            .expect("chromedriver is on PATH");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()))
            .unwrap();
        let mut browser = Browser { driver, url: format!("http://127.0.0.1:{port}/session") };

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
        arguments.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn agent() -> ureq::Agent {
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let mut response = Self::agent().post(format!("{}{path}", self.url)).send(body.to_string()).unwrap();
        let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        assert!(response.status().is_success(), "{path}: {answer}");
        answer["value"].clone()
    }

    fn act(&self, selector: &str, action: &str, body: Value) {
        let element = self.post("/element", json!({"using": "css selector", "value": selector}));
        self.post(
            &format!("/element/{}/{action}", element.as_object().unwrap().values().next().unwrap().as_str().unwrap()),
            body,
        );
    }

    /// The text of the matching elements that can be seen.
    fn visible(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].filter((it) => it.checkVisibility()).map((it) => it.innerText.trim())";
        serde_json::from_value(self.post("/execute/sync", json!({"script": script, "args": [selector]}))).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = Self::agent().delete(&self.url).call();
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}

#[test]
fn the_page_leads_to_the_cause_with_no_error_and_no_request() {
    let (folder, case) = (Folder::with(&[]), root().join("corpus/cases/cloud-panic-create-subnet-aws5"));
    folder.run(&format!("{0}/good.log.gz {0}/bad.log.gz -o report.html", case.display())).is(1, &[]);
    let (browser, page) = (Browser::start(), format!("file://{}", folder.path("report.html").display()));
    browser.post("/se/log", json!({"type": "performance"}));
    browser.post("/url", json!({"url": page}));

    browser.act("svg a.same", "click", json!({}));
    assert!(!browser.visible("article")[0].contains("nil pointer"));
    browser.act("svg a.cause", "click", json!({}));
    let panels = browser.visible("article");
    assert_eq!(panels.len(), 1);
    ["aws_subnet.private[1]", "resourceSubnetCreate", "EC2 CreateSubnet 200"]
        .iter()
        .for_each(|text| assert!(panels[0].contains(text), "{text}"));

    browser.act("body", "value", json!({"text": "j"}));
    assert!(browser.visible("article h3")[0].contains("consequence"));
    let everything = browser.visible("#list a").len();
    browser.act("#only", "click", json!({}));
    assert!((2..everything).contains(&browser.visible("#list a").len()));
    browser.act("#search", "value", json!({"text": "resourceSubnetCreate"}));
    assert_eq!(browser.visible("#list a"), ["✗ aws_subnet.private[1]"]);

    assert_eq!(browser.post("/se/log", json!({"type": "browser"})), json!([]));
    let events = browser.post("/se/log", json!({"type": "performance"}));
    let events = events
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| serde_json::from_str::<Value>(entry["message"].as_str().unwrap()).unwrap());
    let requested: Vec<_> =
        events.filter_map(|event| Some(event.pointer("/message/params/request/url")?.as_str()?.to_owned())).collect();
    assert!(
        requested.contains(&page)
            && requested.iter().all(|url| *url == page || url.starts_with("data:") || url.starts_with("chrome:")),
        "{requested:?}"
    );
}
