use std::collections::BTreeMap;

/// Trusted values that confine a task, such as `tenant_id`.
pub type Scope = BTreeMap<String, String>;

/// Who creates or asks for a task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner {
    /// The id that the host application knows the user by.
    pub id: String,
    /// Roles, for `authorize` and a kind's `allow`.
    pub roles: Vec<String>,
    /// Stored with each new task. An owner with a scope sees no task of another scope.
    pub scope: Scope,
}

impl Owner {
    /// An owner with no roles and no scope.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), roles: Vec::new(), scope: Scope::new() }
    }

    /// Adds a role.
    #[must_use]
    pub fn role(mut self, role: impl Into<String>) -> Self {
        self.roles.push(role.into());
        self
    }

    /// Adds a value to the scope.
    #[must_use]
    pub fn scoped(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.scope.insert(name.into(), value.into());
        self
    }
}
