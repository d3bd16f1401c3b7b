//! Deletes, and the rows that a sync misses.

use std::collections::BTreeMap;

use super::{Fate, Fates, Missed, Twin, Verdict, literal};
use crate::case::{Feature, Import, Row, TENANT};

/// Items, each with the condition that finds its stored row.
type Removals = Vec<(i64, String)>;

impl Twin<'_> {
    /// The rows of the scope that no row of the file has the key of, each by its key.
    pub async fn missing(&mut self, import: &Import) -> sqlx::Result<BTreeMap<String, String>> {
        let listed: Vec<String> = import.rows.iter().map(|row| format!("({})", self.has_key_of(row))).collect();
        let sql = format!(
            "SET LOCAL ROLE importer; SELECT {}, twin::text FROM twin WHERE {} AND ({}) IS NOT TRUE",
            self.key_text(),
            self.in_scope("twin"),
            listed.join(" OR ")
        );
        Ok(self.db.run(&sql).await?.into_iter().filter_map(|row| row[0].clone().zip(row[1].clone())).collect())
    }

    /// The keys of Waybill's table, in the order in which a scan meets them.
    pub async fn keys_as_stored(&mut self) -> sqlx::Result<Vec<String>> {
        let rows = self.db.run(&format!("SELECT {} FROM t ORDER BY tableoid, ctid", self.key_text())).await?;
        Ok(rows.into_iter().filter_map(|row| row[0].clone()).collect())
    }

    pub(super) fn is_missed(&self, key: &str) -> String {
        format!("{} = {} AND {}", self.key_text(), literal(Some(key)), self.in_scope("twin"))
    }

    /// The rows that neither a stored row nor one of the file refers to, and the others.
    pub(super) async fn split_removals(
        &mut self,
        import: &Import,
        rows: Removals,
    ) -> sqlx::Result<(Removals, Removals)> {
        if !self.table.has(Feature::SelfReference) {
            return Ok((rows, Vec::new()));
        }
        let parents = import.rows.iter().filter(|_| !import.omitted.contains(&"parent"));
        let parents = parents.map(|row| self.has_key_of(&Row([("id", row.cell("parent").to_owned())].into())));
        let named: String = parents.map(|parent| format!(" OR ({parent})")).collect();
        let (mut free, mut others) = (Vec::new(), Vec::new());
        for (no, condition) in rows {
            let referenced = format!(
                "SELECT FROM twin WHERE {condition} AND (EXISTS (SELECT FROM twin c WHERE c.parent = twin.id AND c.id <> twin.id){named})"
            );
            if self.db.run(&referenced).await?.is_empty() { &mut free } else { &mut others }.push((no, condition));
        }
        Ok((free, others))
    }

    /// Ends the transaction that the caller has begun.
    pub(super) async fn try_deletes(&mut self, import: &Import, numbers: &[i64]) -> sqlx::Result<Fates> {
        let (keyless, keyed): (Vec<i64>, Vec<i64>) = numbers.iter().partition(|no| self.lacks_key(import.row(**no)));
        let mut fates: Fates = keyless.into_iter().map(|no| (no, Fate::of(Verdict::Failed("not null")))).collect();
        let rows: Vec<(i64, String)> = keyed.into_iter().map(|no| (no, self.has_key_of(import.row(no)))).collect();
        self.remove(&rows, &Missed::new(), &mut fates).await?;
        self.db.run("ROLLBACK").await?;
        Ok(fates)
    }

    /// Deletes the row that each condition finds, unless it has changed since it was missed or a row that stays refers to it.
    pub(super) async fn remove(
        &mut self,
        rows: &[(i64, String)],
        missed: &Missed,
        fates: &mut Fates,
    ) -> sqlx::Result<()> {
        let mut going = BTreeMap::new();
        for (no, condition) in rows {
            let found =
                self.db.run(&format!("SELECT {}, twin::text FROM twin WHERE {condition}", self.key_text())).await?;
            let fate = match found.first().and_then(|row| row[0].clone().zip(row[1].clone())) {
                None => Fate::of(Verdict::Unchanged),
                Some((_, now)) if missed.get(no).is_some_and(|row| row.then != now) => {
                    Fate::of(Verdict::Failed("changed"))
                }
                Some((key, _)) => {
                    going.insert(key.clone(), *no);
                    let statement = Some(format!("DELETE FROM twin WHERE {condition}"));
                    Fate { key: Some(key), statement, ..Fate::of(Verdict::Deleted) }
                }
            };
            fates.insert(*no, fate);
        }
        if self.table.has(Feature::SelfReference) && !going.is_empty() {
            let (parents, children) = (self.in_scope("p"), self.in_scope("c"));
            let find = format!(
                "RESET ROLE; SELECT p.id::text, c.id::text FROM twin p JOIN twin c ON p.id = c.parent
                                WHERE {parents} AND {children}"
            );
            let links: Vec<Vec<String>> =
                self.db.run(&find).await?.into_iter().map(|it| it.into_iter().flatten().collect()).collect();
            while let Some(link) =
                links.iter().find(|link| going.contains_key(&link[0]) && !going.contains_key(&link[1]))
            {
                fates.extend(going.remove(&link[0]).map(|no| (no, Fate::of(Verdict::Failed("referenced")))));
            }
        }
        for no in going.values() {
            self.db.run(fates[no].statement.as_deref().unwrap()).await?;
        }
        Ok(())
    }

    fn in_scope(&self, alias: &str) -> String {
        if self.table.has(Feature::Scope) { format!("{alias}.tenant_id = {TENANT}") } else { "true".into() }
    }
}
