//! Loads a Redis server with pipelined commands, and checks every byte of its replies.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

const CONNECTIONS: usize = 4;
const REQUESTS: usize = 256;
/// A server that was left stopped fails the benchmark after this long.
const PATIENCE: Duration = Duration::from_secs(120);
const END: &str = "end-of-request";

/// About 50 commands on keys of its own, which it deletes, so that its reply is always the same.
#[derive(PartialEq)]
pub struct Request {
    commands: Vec<u8>,
    reply: Vec<u8>,
}

fn commands(random: &mut Rng) -> Vec<u8> {
    let user = random.u64(..);
    let mut lines = Vec::new();
    for _ in 0..random.usize(30..70) {
        let (item, number) = (random.u8(..8), random.u32(..100_000));
        let text: String = (0..random.usize(4..60)).map(|_| random.alphanumeric()).collect();
        lines.push(match random.u8(..20) {
            0..3 => format!("SET s:{user} {text}"),
            3..7 => format!("GET s:{user}"),
            7 => format!("INCRBY n:{user} {number}"),
            8..11 => format!("HSET h:{user} field{item} {text}"),
            11 => format!("HGET h:{user} field{item}"),
            12 => format!("HGETALL h:{user}"),
            13..15 => format!("LPUSH l:{user} {text}"),
            15 => format!("LRANGE l:{user} 0 {item}"),
            16 => format!("SADD t:{user} {number}"),
            17..19 => format!("ZADD z:{user} {number} member{item}"),
            _ => format!("ZRANGE z:{user} 0 -1"),
        });
    }
    lines.push(format!("DEL s:{user} n:{user} h:{user} l:{user} t:{user} z:{user}"));
    lines.push(format!("ECHO {END}"));
    let encode = |line: &String| {
        let words = line.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len()));
        format!("*{}\r\n{}", line.split(' ').count(), words.collect::<String>()).into_bytes()
    };
    lines.iter().flat_map(encode).collect()
}

/// What a stretch of load came to.
#[derive(Default)]
pub struct Window {
    length: Duration,
    /// The seconds that each request took.
    pub latencies: Vec<f64>,
}

impl Window {
    /// Requests a second.
    pub fn throughput(&self) -> f64 {
        self.latencies.len() as f64 / self.length.as_secs_f64()
    }

    pub fn add(&mut self, other: &Self) {
        self.length += other.length;
        self.latencies.extend(&other.latencies);
    }
}

pub struct Client {
    connections: Vec<UnixStream>,
    pub requests: Vec<Request>,
    sent: usize,
    buffer: Vec<u8>,
}

impl Client {
    /// Connects, and learns the right replies, so nothing may be recording the server yet.
    pub fn connect(socket: &Path, seed: u64) -> Result<Self> {
        let connect = |_| {
            let connection = UnixStream::connect(socket)?;
            connection.set_read_timeout(Some(PATIENCE))?;
            Ok(connection)
        };
        let connections = (0..CONNECTIONS).map(connect).collect::<Result<Vec<_>>>()?;
        let (mut random, end) = (Rng::with_seed(seed), format!("{END}\r\n"));
        let mut learn = |_| {
            let (commands, mut reply) = (commands(&mut random), Vec::new());
            (&connections[0]).write_all(&commands)?;
            while !reply.ends_with(end.as_bytes()) {
                let mut piece = [0; 4096];
                let length = (&connections[0]).read(&mut piece)?;
                ensure!(length > 0, "the server has hung up");
                reply.extend(&piece[..length]);
            }
            Ok(Request { commands, reply })
        };
        let requests = (0..REQUESTS).map(&mut learn).collect::<Result<_>>()?;
        Ok(Self { connections, requests, sent: 0, buffer: Vec::new() })
    }

    fn send(&mut self) -> Result<()> {
        let commands = &self.requests[self.sent % REQUESTS].commands;
        self.connections[self.sent % CONNECTIONS].write_all(commands)?;
        self.sent += 1;
        Ok(())
    }

    fn receive(&mut self, request: usize) -> Result<()> {
        let expected = &self.requests[request % REQUESTS].reply;
        self.buffer.resize(expected.len(), 0);
        let connection = &mut self.connections[request % CONNECTIONS];
        connection.read_exact(&mut self.buffer).context("the server does not answer")?;
        ensure!(self.buffer == *expected, "the server gave a wrong reply");
        Ok(())
    }

    /// Keeps a request waiting on every connection, so that the server is never idle.
    pub fn saturate(&mut self, length: Duration) -> Result<Window> {
        let (start, first) = (Instant::now(), self.sent);
        let (mut sent_at, mut latencies) = (Vec::new(), Vec::new());
        loop {
            while sent_at.len() < latencies.len() + CONNECTIONS && start.elapsed() < length {
                sent_at.push(Instant::now());
                self.send()?;
            }
            let Some(sent_at) = sent_at.get(latencies.len()) else {
                return Ok(Window { length: start.elapsed(), latencies });
            };
            self.receive(first + latencies.len())?;
            latencies.push(sent_at.elapsed().as_secs_f64());
        }
    }

    /// Sends `rate` requests a second. Latency counts from when each was due, so a pause shows in
    /// every request that it held up.
    pub fn pace(&mut self, length: Duration, rate: f64) -> Result<Window> {
        let (start, mut latencies) = (Instant::now(), Vec::new());
        for index in 0..(length.as_secs_f64() * rate) as u32 {
            let due = start + Duration::from_secs_f64(f64::from(index) / rate);
            // Sleeping is too coarse.
            while Instant::now() < due {
                std::thread::yield_now();
            }
            self.send()?;
            self.receive(self.sent - 1)?;
            latencies.push(due.elapsed().as_secs_f64());
        }
        Ok(Window { length: start.elapsed(), latencies })
    }
}
