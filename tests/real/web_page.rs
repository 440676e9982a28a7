//! Tests the page that `web/build` makes, in headless Chromium. The tests drop, paste and click as
//! a user would, and hold what the page shows and saves against what the command gives.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::common::{Folder, command, finish, root};
use crate::server::serve;
use crate::webdriver::Browser;

const PATIENCE: Duration = Duration::from_secs(60);
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const FAILED: &str = "a_b.c: Creating...\n\nError: acme's quota is exceeded\n\n  with a_b.c,\n";

struct Page {
    browser: Browser,
    address: String,
    downloads: Folder,
}

fn readme_case() -> PathBuf {
    root().join("corpus/cases/legacy-openstack-crash-0.8.4")
}

/// What the command prints in `folder`.
fn command_says(folder: &Path, arguments: &[&str]) -> String {
    let output = finish(&mut command(folder, arguments));
    output.stdout + &output.stderr
}

fn wait_until(what: &str, is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < PATIENCE, "waited too long for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Page {
    fn open() -> Page {
        let path = root().join("target/web/tflogdiff.html");
        assert!(path.exists(), "the page is missing; run web/build");
        let page = Page {
            browser: Browser::start(),
            address: format!("file://{}", path.display()),
            downloads: Folder::with(&[]),
        };
        let allow = json!({"behavior": "allow", "downloadPath": page.downloads.path("")});
        page.browser.devtools("Browser.setDownloadBehavior", allow);
        page.browser.requests();
        page.browser.post("/url", json!({"url": page.address}));
        page
    }

    /// Drops files on the page's heading.
    fn drop_files(&self, files: &[PathBuf]) {
        self.browser.evaluate("scrollTo(0, 0)");
        self.drop_at(files, 40);
    }

    /// Drops files `y` pixels from the top of the window.
    fn drop_at(&self, files: &[PathBuf], y: u32) {
        let data = json!({"items": [], "files": files, "dragOperationsMask": 1});
        for step in ["dragEnter", "dragOver", "drop"] {
            let event = json!({"type": step, "x": 200, "y": y, "data": data});
            self.browser.devtools("Input.dispatchDragEvent", event);
        }
    }

    fn paste(&self, selector: &str, text: &str) {
        let script = "const clipboardData = new DataTransfer(); clipboardData.setData('text/plain', arguments[1]);
            document.querySelector(arguments[0]).dispatchEvent(new ClipboardEvent('paste', {clipboardData, bubbles: true}))";
        let call = json!({"script": script, "args": [selector, text]});
        self.browser.post("/execute/sync", call);
    }

    fn click(&self, selector: &str) {
        self.browser.act(selector, "click", json!({}));
    }

    fn press(&self, key: &str) {
        let actions = [
            json!({"type": "keyDown", "value": key}),
            json!({"type": "keyUp", "value": key}),
        ];
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": actions});
        self.browser
            .post("/actions", json!({"actions": [keyboard]}));
    }

    fn tab_to(&self, id: &str) {
        wait_until(id, || {
            self.press(TAB);
            self.browser.evaluate("document.activeElement.id") == id
        });
    }

    /// Waits for an element, and returns its text.
    fn text(&self, selector: &str) -> String {
        wait_until(selector, || !self.browser.visible(selector).is_empty());
        self.browser.visible(selector).remove(0)
    }

    /// Waits for the report, and runs `look` inside its frame.
    fn in_report<T>(&self, look: impl FnOnce() -> T) -> T {
        self.text("iframe, #error");
        assert_eq!(self.browser.visible("#error"), [""; 0]);
        self.browser.post("/frame", json!({"id": 0}));
        self.text("h1");
        let seen = look();
        self.browser.post("/frame", json!({"id": null}));
        seen
    }

    fn headline(&self) -> String {
        self.in_report(|| self.text("h1"))
    }

    /// Clicks a button, and returns the file that it saves.
    fn saved(&self, selector: &str, name: &str) -> String {
        self.click(selector);
        let path = self.downloads.path(name);
        wait_until(name, || path.metadata().is_ok_and(|file| file.len() > 0));
        let content = self.downloads.read(name);
        std::fs::remove_file(path).unwrap();
        content
    }

    fn json(&self) -> Value {
        self.in_report(|| ());
        self.saved("#save-json", "report.json").parse().unwrap()
    }
}

#[test]
fn dropped_logs_give_the_commands_reports_and_a_scrubbed_copy_without_any_request() {
    let case = readme_case();
    let says = |format| command_says(&case, &["good.log", "bad.log", "--format", format]);
    let page = Page::open();
    page.drop_files(&[case.join("bad.log"), case.join("good.log")]);
    assert!(page.headline().starts_with("regressed"));
    assert_eq!(page.json(), says("json").parse::<Value>().unwrap());
    assert_eq!(page.saved("#save-html", "report.html"), says("html"));

    let permissions = json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]});
    page.browser
        .devtools("Browser.grantPermissions", permissions);
    page.click("#copy-markdown");
    wait_until("the clipboard", || {
        page.text("#status").starts_with("Copied")
    });
    assert_eq!(
        page.browser.evaluate("navigator.clipboard.readText()"),
        says("markdown")
    );

    page.click("#swap");
    assert!(page.headline().starts_with("fixed"));

    page.click("#good .remove");
    page.click("#bad .remove");
    let log = format!("{FAILED}\ndb_password = \"hunter2hunter2\"\n");
    page.paste("#bad textarea", &log);
    assert!(page.headline().starts_with("failed"));
    page.click("#open-scrub");
    page.browser.act(
        "#names",
        "value",
        json!({"text": format!("acme, pasted{ENTER}")}),
    );
    let replaced = page.text("#scrub-report");
    assert!(
        replaced.contains("secret") && replaced.contains("first at pasted-bad.log:3"),
        "{replaced}"
    );
    let copy = page.saved("#copies button", "scrubbed-x-bad.log");
    assert!(copy.contains("quota is exceeded"), "{copy}");
    assert!(
        !copy.contains("acme") && !copy.contains("hunter2"),
        "{copy}"
    );

    assert_eq!(
        page.browser.post("/se/log", json!({"type": "browser"})),
        json!([])
    );
    let mut requests = page.browser.requests();
    requests.retain(|it| {
        !["blob:", "data:", "chrome:"]
            .iter()
            .any(|scheme| it.starts_with(scheme))
    });
    assert_eq!(requests, [page.address.as_str()]);
}

#[test]
fn the_content_security_policy_stops_requests_from_the_page_a_worker_and_the_report() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    let server = serve(move |request, _| {
        seen.lock().unwrap().push(request.to_owned());
        (200, Vec::new())
    });
    let fetch =
        format!("fetch('{server}', {{mode: 'no-cors'}}).then(() => 'sent', () => 'refused')");
    let in_worker = format!(
        "new Promise((done) => {{ new Worker(URL.createObjectURL(new Blob([`{fetch}.then(postMessage)`]))).onmessage = (it) => done(it.data) }})"
    );
    let page = Page::open();
    page.click("#example");
    assert_eq!(page.in_report(|| page.browser.evaluate(&fetch)), "refused");
    assert_eq!(page.browser.evaluate(&fetch), "refused");
    assert_eq!(page.browser.evaluate(&in_worker), "refused");
    assert_eq!(requests.lock().unwrap().len(), 0);

    // A page without the policy does reach the server, so the refusals above are the policy's.
    page.browser.post("/url", json!({"url": server}));
    assert_eq!(page.browser.evaluate(&fetch), "sent");
}

#[test]
fn every_recorded_case_gives_the_commands_json() {
    let page = Page::open();
    for case in std::fs::read_dir(root().join("corpus/cases")).unwrap() {
        let case = case.unwrap().path();
        let names = ["good.", "bad."].map(|side| {
            let files = std::fs::read_dir(&case).unwrap();
            let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
            names.filter(|name| name.starts_with(side)).min().unwrap()
        });
        let expected = command_says(&case, &[&names[0], &names[1], "--format", "json"]);
        page.drop_files(&names.map(|name| case.join(name)));
        assert_eq!(
            page.json(),
            expected.parse::<Value>().unwrap(),
            "{}",
            case.display()
        );
    }
}

#[test]
fn input_that_is_no_log_or_too_large_gets_the_commands_message() {
    let folder = Folder::with(&[
        ("notes.txt", "milk\neggs\n"),
        ("long.log", &"x".repeat(33 << 20)),
    ]);
    let page = Page::open();
    for name in ["notes.txt", "long.log"] {
        page.drop_files(&[folder.path(name)]);
        assert_eq!(
            page.text("#error"),
            folder.run(name).is(2, &[]).stderr.trim()
        );
        page.click("#bad .remove");
    }
}

#[test]
fn cancelling_shows_no_report_until_the_logs_are_read_again() {
    let page = Page::open();
    page.browser.evaluate("example.click(), cancel.click()");
    assert_eq!(page.text("#status"), "Cancelled.");
    assert_eq!(page.browser.visible("iframe, progress"), [""; 0]);
    page.click("#retry");
    assert!(page.headline().starts_with("regressed"));
}

#[test]
fn the_example_is_reached_by_keyboard_and_browsed_on_a_phone() {
    let page = Page::open();
    page.browser.become_phone();
    let fits = || {
        page.browser
            .evaluate("document.documentElement.scrollWidth <= innerWidth")
    };
    page.tab_to("example");
    page.press(ENTER);
    page.in_report(|| {
        assert_eq!(fits(), true);
        page.click("#search");
        page.press("\u{e00c}");
        page.press("j");
        wait_until("the next panel", || {
            page.text("article h3").contains("affected")
        });
    });
    page.click("#open-scrub");
    page.tab_to("run-scrub");
    page.press(ENTER);
    assert!(page.text("#scrub-report").starts_with("scrubbed: 2 logs"));
    assert_eq!(fits(), true);
}

#[test]
fn a_second_log_can_be_dropped_on_the_report_and_a_stray_paste_replaces_neither() {
    let page = Page::open();
    page.drop_files(&[readme_case().join("bad.log")]);
    assert!(page.headline().starts_with("crashed"));
    // The browser sends input to a new frame only once it has drawn it.
    page.in_report(|| page.click("h1"));
    page.browser.evaluate("scrollTo(0, 0)");
    page.drop_at(&[readme_case().join("good.log")], 600);
    assert_eq!(page.text("#good .chosen code"), "good.log");
    assert!(page.headline().starts_with("regressed"));

    page.paste("h1", "aws_vpc");
    assert!(page.text("#status").starts_with("Remove a log"));
    assert!(page.headline().starts_with("regressed"));
}
