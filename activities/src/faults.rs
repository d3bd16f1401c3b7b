//! What the engine says when a task fails as a whole.

use waybill_api::engine::Bilingual;

pub(crate) const UNEXPECTED: &str = "an unexpected error occurred; the worker's log has the cause";

pub(crate) fn unexpected() -> Bilingual {
    Bilingual::new("unexpected", UNEXPECTED, "发生意外错误，原因见工作进程的日志")
}

pub(crate) fn file_missing() -> Bilingual {
    Bilingual::new("input_missing", "the task's file is missing from the store", "存储中找不到任务的文件")
}

pub(crate) fn file_changed() -> Bilingual {
    let english = "the task's file has changed in the store since it was uploaded";
    Bilingual::new("input_changed", english, "任务的文件在上传后被改动过")
}

pub(crate) fn input_changed() -> Bilingual {
    Bilingual::new(
        "input_changed",
        "the task's input has changed since the task was created",
        "任务的输入在创建后被改动过",
    )
}

/// A fault that only whoever runs or programs the engine can mend, and so is told in their words.
pub(crate) fn technical(code: &str, cause: impl Into<String>) -> Bilingual {
    let cause = cause.into();
    Bilingual::new(code, cause.clone(), format!("任务无法继续，请联系管理员（{cause}）"))
}

pub(crate) fn retried_task_purged() -> Bilingual {
    Bilingual::new("input_missing", "the task that this one retries has been purged", "要重试的任务已被清除")
}
