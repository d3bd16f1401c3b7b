//! `DATABASE_URL`, which means what it means to libpq, or is refused.

use std::collections::BTreeMap;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

/// The parameters that sqlx knows, some also by names of its own.
const KNOWN: [&str; 18] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "application_name",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "ssl-mode",
    "ssl-root-cert",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "statement-cache-capacity",
];

/// Those that change neither where a connection goes nor how it is protected.
const PASSED_OVER: [&str; 15] = [
    "connect_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "tcp_user_timeout",
    "fallback_application_name",
    "client_encoding",
    "sslcompression",
    "sslsni",
    "sslnegotiation",
    "load_balance_hosts",
    "krbsrvname",
    "gsslib",
    "ssl_max_protocol_version",
];

/// Those that do, each with its variable and the values that ask for no more than Waybill does.
const LIMITED: [(&str, &str, &[&str]); 11] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("service", "PGSERVICE", &[]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &["any", "primary", "read-write"]),
];

/// `variable` reads the environment. The error never quotes the URL, which may hold a password.
pub(crate) fn options(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<PgConnectOptions, String> {
    let malformed = || "DATABASE_URL must look like postgres://USER:PASSWORD@HOST/DATABASE".to_owned();
    let (scheme, rest) = text.split_once("://").ok_or_else(malformed)?;
    let several = || "DATABASE_URL names several hosts, and Waybill takes one: name the primary, or a proxy".to_owned();
    if rest.split(['/', '?']).next().and_then(|it| it.rsplit('@').next()).is_some_and(|hosts| hosts.contains(',')) {
        return Err(several());
    }
    let mut url =
        Url::parse(text).ok().filter(|_| matches!(scheme, "postgres" | "postgresql")).ok_or_else(malformed)?;
    let mut given: BTreeMap<String, String> = url.query_pairs().into_owned().collect();
    if ["host", "hostaddr", "port"].iter().any(|name| given.get(*name).is_some_and(|list| list.contains(','))) {
        return Err(several());
    }
    // As JDBC spells it, which libpq takes too.
    if given.remove("ssl").is_some_and(|value| value == "true") {
        given.entry("sslmode".into()).or_insert("require".into());
    }
    refuse_unsupported(&mut given, &variable)?;
    let setting =
        |names: &[&str], name| names.iter().find_map(|name| given.get(*name).cloned()).or_else(|| variable(name));
    let (mode, roots) = (
        setting(&["sslmode", "ssl-mode"], "PGSSLMODE"),
        setting(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT"),
    );
    url.query_pairs_mut().clear().extend_pairs(&given);
    let options: PgConnectOptions = url.as_str().parse().map_err(|_| malformed())?;
    let usual = variable("HOME").map(|home| format!("{home}/.postgresql/root.crt"));
    with_roots(options, mode, roots.or(usual.filter(|file| std::path::Path::new(file).exists())))
}

/// Leaves the parameters that sqlx knows.
fn refuse_unsupported(
    given: &mut BTreeMap<String, String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(), String> {
    for (name, variable_name, values) in LIMITED {
        let found =
            given.remove(name).map(|value| (name, value)).or(variable(variable_name).map(|it| (variable_name, it)));
        if let Some((place, value)) = found.filter(|(_, value)| !values.contains(&value.as_str())) {
            let advice = match name {
                "channel_binding" => "put sslmode=verify-full in its place, which guards against the same attack",
                _ => "connect through a proxy that can, or take it out",
            };
            return Err(format!("Waybill cannot honour {place}={value}, and does not connect without it: {advice}"));
        }
    }
    given.retain(|name, _| !PASSED_OVER.contains(&name.as_str()));
    match given.keys().find(|name| !KNOWN.contains(&name.as_str()) && !name.starts_with("options[")) {
        Some(name) if matches!(name.as_str(), "schema" | "currentSchema" | "search_path") => {
            Err(format!("DATABASE_URL takes no {name}: write options=-csearch_path%3DNAME in its place"))
        }
        Some(name) => Err(format!("DATABASE_URL has the parameter {name:?}, which Waybill does not know")),
        None => Ok(()),
    }
}

fn with_roots(
    options: PgConnectOptions,
    mode: Option<String>,
    roots: Option<String>,
) -> Result<PgConnectOptions, String> {
    let unknown = |_| "sslmode must be disable, allow, prefer, require, verify-ca or verify-full".to_owned();
    let mode: Option<PgSslMode> = mode.map(|mode| mode.parse().map_err(unknown)).transpose()?;
    match (mode, roots.as_deref()) {
        (None | Some(PgSslMode::VerifyFull), Some("system")) => {
            Ok(options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(Vec::new()))
        }
        (Some(_), Some("system")) => Err("sslrootcert=system needs sslmode=verify-full".into()),
        // Anybody can get a certificate from one of the system's authorities.
        (Some(PgSslMode::VerifyCa), None) => Err("sslmode=verify-ca needs sslrootcert; or use verify-full".into()),
        (Some(PgSslMode::Require), Some(file)) => Ok(options.ssl_mode(PgSslMode::VerifyCa).ssl_root_cert(file)),
        (_, Some(file)) => Ok(options.ssl_root_cert(file)),
        (_, None) => Ok(options),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(query: &str, variable: (&str, &str)) -> String {
        let read = |name: &str| (name == variable.0).then(|| variable.1.to_owned());
        options(&format!("postgres://me:secret@db/shop?{query}"), read)
            .map_or_else(|why| why, |it| format!("{:?}", it.get_ssl_mode()))
    }

    #[test]
    fn a_setting_that_protects_the_connection_holds_or_is_refused() {
        for (query, variable, expected) in [
            ("sslmode=require&connect_timeout=3&channel_binding=prefer", ("", ""), "Require"),
            ("ssl=true", ("", ""), "Require"),
            ("sslmode=require&sslrootcert=ca.crt", ("", ""), "VerifyCa"),
            ("sslmode=require", ("PGSSLROOTCERT", "ca.crt"), "VerifyCa"),
            ("sslrootcert=system", ("", ""), "VerifyFull"),
            ("sslmode=require&sslrootcert=system", ("", ""), "needs sslmode=verify-full"),
            ("sslmode=verify-ca", ("", ""), "needs sslrootcert"),
            ("", ("PGSSLMODE", "verify_full"), "sslmode must be"),
            ("channel_binding=require", ("", ""), "cannot honour channel_binding=require"),
            ("", ("PGSSLCRL", "revoked.crl"), "cannot honour PGSSLCRL"),
            ("sslmdoe=require", ("", ""), "\"sslmdoe\""),
            ("schema=sales", ("", ""), "search_path"),
            ("host=a,b", ("", ""), "several hosts"),
        ] {
            let said = mode(query, variable);
            assert!(said.contains(expected) && !said.contains("secret"), "{query}: {said}");
        }
        assert!(options("postgres://a:5432,b:5432/shop", |_| None).unwrap_err().contains("several hosts"));
        assert!(options("postgres://me:a,b@db/shop", |_| None).is_ok());
    }
}
