//! A stand-in for S3 that can be unreachable, full or short of rights. It keeps whole objects in memory.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use waybill::Settings;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Health {
    #[default]
    Up,
    /// Every connection is dropped with no answer.
    Unreachable,
    /// Reads work, and writes are refused.
    Full,
    /// The key lacks this right, such as `ListBucket`. As on AWS, a missing object is then forbidden too.
    Lacks(&'static str),
    /// Objects and parts are refused as too large.
    TooLarge,
}

#[derive(Default)]
struct State {
    health: Health,
    refusals: u64,
    largest_write: usize,
    objects: HashMap<String, Vec<u8>>,
}

#[derive(Clone)]
pub struct Bucket {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Bucket {
    pub const URL: &str = "s3://files";

    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let bucket = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let served = bucket.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(served.clone().serve(client));
            }
        });
        bucket
    }

    /// The store's options, by the names of their variables.
    pub fn options(&self) -> [(&'static str, String); 5] {
        [
            ("AWS_ENDPOINT", format!("http://127.0.0.1:{}", self.port)),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_REGION", "us-east-1".into()),
            ("AWS_ACCESS_KEY_ID", "test".into()),
            ("AWS_SECRET_ACCESS_KEY", "test".into()),
        ]
    }

    pub fn as_store_of(&self, settings: Settings) -> Settings {
        let set = |settings: Settings, (name, value): (&str, String)| settings.store_option(name.to_lowercase(), value);
        self.options().into_iter().fold(settings.store(Self::URL), set)
    }

    pub fn set(&self, health: Health) {
        self.state.lock().unwrap().health = health;
    }

    /// How many requests have met a fault so far.
    pub fn refusals(&self) -> u64 {
        self.state.lock().unwrap().refusals
    }

    /// The most bytes that one request has brought.
    pub fn largest_write(&self) -> usize {
        self.state.lock().unwrap().largest_write
    }

    async fn serve(self, client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut client = BufReader::new(client);
        loop {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                if client.read_line(&mut head).await? == 0 {
                    return Ok(());
                }
            }
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            client.read_exact(&mut body).await?;
            if let Some(source) = head.lines().find_map(|line| line.strip_prefix("x-amz-copy-source: ")) {
                body.clone_from(&self.state.lock().unwrap().objects[&format!("/{source}")]);
            }
            let mut words = head.split(' ');
            let (method, path) = (words.next().unwrap(), words.next().unwrap());
            let Some((status, body)) = self.answer(method, path, body) else { return Ok(()) };
            let (length, tag) = (body.len(), hex::encode(Sha256::digest(&body)));
            let head = format!(
                "HTTP/1.1 {status}\r\ncontent-length: {length}\r\netag: \"{tag}\"\r\n\
                 last-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n"
            );
            client.write_all(&[head.as_bytes(), if method == "HEAD" { &[] } else { &body }].concat()).await?;
        }
    }

    fn answer(&self, method: &str, path: &str, body: Vec<u8>) -> Option<(&'static str, Vec<u8>)> {
        let mut state = self.state.lock().unwrap();
        state.largest_write = state.largest_write.max(body.len());
        let refusal = |status, code| Some((status, format!("<Error><Code>{code}</Code></Error>").into_bytes()));
        let is_listing = path.contains("list-type=");
        let right = match method {
            "POST" if path.contains("?delete") => "DeleteObject",
            "POST" | "PUT" => "PutObject",
            _ if state.objects.contains_key(path) => "GetObject",
            _ => "ListBucket",
        };
        match (state.health, method) {
            (Health::Lacks(lacking), _) if lacking == right => refusal("403 Forbidden", "AccessDenied"),
            (Health::TooLarge, "PUT") => refusal("400 Bad Request", "EntityTooLarge"),
            (Health::TooLarge, "POST") if path.contains("?uploads") => {
                Some(("200 OK", "<Result><UploadId>1</UploadId></Result>".into()))
            }
            (Health::Unreachable, _) | (Health::Full, "PUT") => {
                state.refusals += 1;
                (state.health == Health::Full).then(|| ("507 Insufficient Storage", Vec::new()))
            }
            (_, "PUT") => {
                state.objects.insert(path.to_owned(), body);
                Some(("200 OK", Vec::new()))
            }
            (_, "POST") => {
                let body = String::from_utf8(body).unwrap();
                let key = body.split_once("<Key>")?.1.split_once("</Key>")?.0;
                state.objects.remove(&format!("/files/{key}"));
                Some(("200 OK", format!("<DeleteResult><Deleted><Key>{key}</Key></Deleted></DeleteResult>").into()))
            }
            // Listings are empty.
            _ if is_listing => Some(("200 OK", "<ListBucketResult></ListBucketResult>".into())),
            _ => {
                Some(state.objects.get(path).map_or(("404 Not Found", Vec::new()), |object| ("200 OK", object.clone())))
            }
        }
    }
}
