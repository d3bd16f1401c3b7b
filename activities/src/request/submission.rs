use serde_json::Value;
use waybill_api::{Options, Param, Params, TaskId};

use crate::error::{Result, ServiceError};

/// What to run: a kind or a job, with its parameters. A bare name converts to one.
#[derive(Clone, Debug)]
pub struct Submission {
    pub(crate) kind: String,
    pub(crate) params: Params,
    pub(crate) options: Options,
    pub(crate) instance_key: Option<String>,
    pub(crate) corrects: Option<TaskId>,
    pub(crate) template: Option<Value>,
}

impl Submission {
    /// A submission of this kind or job, with no parameters.
    pub fn new(kind: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            params: Params::new(),
            options: Options::default(),
            instance_key: None,
            corrects: None,
            template: None,
        }
    }

    /// Sets a parameter. Text is converted to the type that the kind declares.
    #[must_use]
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    /// Sets how the task is run. What is left unset comes from the kind.
    #[must_use]
    pub fn options(mut self, options: Options) -> Self {
        self.options = options;
        self
    }

    /// Makes a second submission with this key, by the same owner and of the same kind, mean the same task.
    ///
    /// An unfinished or complete task is then left as it is, and a failed or cancelled one is restarted.
    #[must_use]
    pub fn instance_key(mut self, key: impl Into<String>) -> Self {
        self.instance_key = Some(key.into());
        self
    }

    /// Makes its file the corrected one of an earlier task or job of the same kind, which it then goes on with.
    ///
    /// A table import passes over the rows that are written already, and one undo takes back both.
    #[must_use]
    pub fn corrects(mut self, task: TaskId) -> Self {
        self.corrects = Some(task);
        self
    }

    /// The key that it gives outright, or else by its identifying parameters. Those of a correction are the earlier task's.
    pub(crate) fn key(&self, declared: &[Param], params: &Params) -> Result<Option<String>> {
        let declared = if self.corrects.is_some() { &[] } else { declared };
        super::params::instance_key(self.instance_key.as_deref(), declared, params)
    }

    /// The task that it corrects, which it can only do with a file.
    pub(crate) fn corrected(&self, has_file: bool) -> Result<Option<TaskId>> {
        match self.corrects {
            Some(task) if !has_file => Err(ServiceError::invalid(message!(correction_needs_file, task))),
            task => Ok(task),
        }
    }

    /// For trusted callers of a built-in kind: the template that `waybill.toml` would give.
    #[doc(hidden)]
    #[must_use]
    pub fn template(mut self, template: Value) -> Self {
        self.template = Some(template);
        self
    }
}

impl From<&str> for Submission {
    fn from(kind: &str) -> Self {
        Self::new(kind)
    }
}
