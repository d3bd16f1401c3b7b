//! A program that reads one request a line, and answers each with one line.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::time::{Instant, sleep, timeout};
use waybill_api::TaskId;

use super::{Trouble, too_much};

/// Longer than the gap between two slices of a task.
const IDLE_TIME: Duration = Duration::from_secs(5);
/// How long a program has to end by itself.
const EXIT_TIME: Duration = Duration::from_secs(2);

pub(super) struct Command {
    words: Vec<String>,
    folder: PathBuf,
    idle: Arc<Idle>,
}

/// Each serves one task, so that the next task runs the code as it is by then.
#[derive(Default)]
struct Idle(Mutex<Vec<(TaskId, Instant, Process)>>);

struct Process {
    group: Group,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

/// The program, with all that it has started. It is killed on drop.
struct Group(Child);

impl Command {
    pub fn new(words: Vec<String>, folder: PathBuf) -> Self {
        Self { words, folder, idle: Arc::default() }
    }

    pub async fn exchange(&self, task: TaskId, request: &[u8], most: usize) -> Result<Vec<u8>, Trouble> {
        loop {
            let idle = self.idle.lock().extract_if(.., |(own, ..)| *own == task).next();
            let is_new = idle.is_none();
            let mut process = idle.map_or_else(|| self.start(), |(.., process)| Ok(process))?;
            let answer = process.exchange(request, most).await;
            if answer.len() > most {
                return Err(too_much(most));
            } else if !process.output.buffer().is_empty() {
                return Err(Trouble::Lasting(message!(call_many_lines)));
            } else if answer.ends_with(b"\n") {
                self.idle.keep(task, process);
                return Ok(answer);
            }
            match process.end().await {
                // A program may end after each answer, and its last line need not have an end.
                Some(status) if status.success() && !answer.is_empty() => return Ok(answer),
                Some(status) if status.success() && !is_new => {}
                // Whatever stops a worker may stop its children first.
                Some(status) if status.signal() == Some(Signal::SIGTERM as i32) => {
                    return Err(Trouble::Passing(message!(call_ended, status), None));
                }
                Some(status) => return Err(Trouble::Lasting(message!(call_ended, status))),
                None => return Err(Trouble::Lasting(message!(call_closed))),
            }
        }
    }

    fn start(&self) -> Result<Process, Trouble> {
        let program = self.words.first().map_or("", String::as_str);
        let unstarted = |cause: std::io::Error| Trouble::Lasting(message!(call_unstarted, program, cause));
        let mut command = tokio::process::Command::new(program);
        command.args(self.words.iter().skip(1)).current_dir(&self.folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        // In a group of its own, Ctrl-C does not reach it.
        let mut group = Group(command.process_group(0).spawn().map_err(unstarted)?);
        let pipes = group.0.stdin.take().zip(group.0.stdout.take());
        let (input, output) = pipes.ok_or_else(|| unstarted(std::io::ErrorKind::BrokenPipe.into()))?;
        Ok(Process { group, input, output: BufReader::with_capacity(64 << 10, output) })
    }
}

impl Idle {
    fn keep(self: &Arc<Self>, task: TaskId, process: Process) {
        self.lock().push((task, Instant::now(), process));
        let idle = self.clone();
        tokio::spawn(async move {
            sleep(IDLE_TIME).await;
            let unused: Vec<_> = idle.lock().extract_if(.., |(_, since, _)| since.elapsed() >= IDLE_TIME).collect();
            futures::future::join_all(unused.into_iter().map(|(.., process)| process.end())).await;
        });
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(TaskId, Instant, Process)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Process {
    /// What it prints up to a line's end, or up to its own.
    async fn exchange(&mut self, request: &[u8], most: usize) -> Vec<u8> {
        let (mut answer, mut output) = (Vec::new(), (&mut self.output).take(most as u64 + 1));
        let sending = async {
            // Its output says more than a broken pipe does.
            let _ = self.input.write_all(request).await;
            std::future::pending().await
        };
        tokio::select! {
            _ = output.read_until(b'\n', &mut answer) => {}
            () = sending => {}
        }
        answer
    }

    /// Closes its input. `None` if it had to be killed.
    async fn end(self) -> Option<ExitStatus> {
        let Self { mut group, input, output: _output } = self;
        drop(input);
        timeout(EXIT_TIME, group.0.wait()).await.ok()?.ok()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Once it has been waited for, it has no id, since that may be another's.
        if let Some(id) = self.0.id() {
            let _ = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL);
        }
    }
}
