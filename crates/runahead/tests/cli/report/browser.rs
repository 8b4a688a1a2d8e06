//! Headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{Folder, tool};

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
    _profile: Folder,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let profile = Folder::new();
        // The pipe is descriptors 3 and 4. Chromium refuses to start its sandbox as root.
        let script = r#"[ "$(id -u)" != 0 ] || set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 >&2"#;
        let mut process = (profile.command("sh").args(["-c", script, "sh"]))
            .arg(tool("chromium-headless-shell"))
            .args(["--remote-debugging-pipe", "--disable-gpu", "--disable-background-networking"])
            .args(["--user-data-dir=.", "--window-size=1400,900"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Self { process, replies, session: None, events: Vec::new(), _profile: profile };
        let target =
            &browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"];
        let session =
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        browser.session = Some(session["sessionId"].clone());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.events.clear();
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        while !browser.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
            let event = browser.receive();
            browser.events.push(event);
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "Chromium has exited");
        serde_json::from_slice(&message).unwrap()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.receive();
            if message.get("id").is_some() {
                assert!(message.get("error").is_none(), "{request}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// The value of `expression` once the page has drawn. `all(selector)` lists elements, and
    /// `frame(name)` is the first frame of the flame graph with that name.
    #[track_caller]
    pub fn get(&mut self, expression: &str) -> Value {
        let expression = format!(
            "(async () => {{
                const all = (selector) => [...document.querySelectorAll(selector)];
                const frame = (name) => all('#flame g').find((g) => g.getAttribute('name') === name);
                do await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
                while (all('#flame *').some((part) => part.__transition)
                    || all('#flame g').some((g) => g.querySelector('div').textContent === ''));
                return {expression};
            }})()"
        );
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply.get("exceptionDetails").is_none(), "{reply}\n{:?}", self.complaints());
        reply["result"]["value"].take()
    }

    /// The text of the elements that `selector` finds, one a line.
    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.get(&format!("all({selector:?}).map((e) => e.textContent).join('\\n')"));
        text.as_str().unwrap().to_owned()
    }

    /// Clicks with the mouse on the element that `expression` gives.
    #[track_caller]
    pub fn click(&mut self, expression: &str) {
        self.get(&format!("void {expression}.scrollIntoView({{block: 'nearest'}})"));
        let bounds = self.get(&format!("{expression}.getBoundingClientRect().toJSON()"));
        let middle =
            |start, size| bounds[start].as_f64().unwrap() + bounds[size].as_f64().unwrap() / 2.0;
        let (x, y) = (middle("x", "width"), middle("y", "height"));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, keys: &[&str]) {
        for key in keys {
            let text = if key.len() == 1 { key } else { "" };
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": "keyDown", "key": key, "text": text}),
            );
            self.call("Input.dispatchKeyEvent", json!({"type": "keyUp", "key": key}));
        }
    }

    fn complaints(&self) -> Vec<&Value> {
        let complaints =
            self.events.iter().filter(|event| match event["method"].as_str().unwrap() {
                "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded" => true,
                "Network.requestWillBeSent" => event["params"]["type"] != "Document",
                _ => false,
            });
        complaints.collect()
    }

    /// Fails if there was a console message, or a request for anything but the page.
    #[track_caller]
    pub fn close(mut self) {
        self.get("0");
        assert_eq!(self.complaints(), [&Value::Null; 0]);
        let requests = self.events.iter().filter(|e| e["method"] == "Network.requestWillBeSent");
        assert_eq!(requests.count(), 1);
    }
}

impl Drop for Browser {
    /// Chromium exits when its pipe is closed, which waiting does first.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
