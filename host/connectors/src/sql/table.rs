//! The table that a load writes to, and the pieces of SQL that are the same for any database.

pub(super) struct Table {
    /// Quoted as SQL needs it.
    pub(super) name: String,
    /// Those that can be written. Elsewhere, a column is known by its index here.
    pub(super) columns: Vec<Column>,
    /// The columns that `upsert` names. It is empty for a plain insert.
    pub(super) upsert_key: Vec<usize>,
}

pub(super) struct Column {
    pub(super) name: String,
    /// As the database spells it.
    pub(super) type_name: String,
    pub(super) has_default: bool,
    /// Whether it holds numbers, times or the like, for which an empty string means NULL.
    pub(super) empty_means_null: bool,
}

impl Table {
    /// The column with exactly this name, or else one whose name differs only in letter case.
    pub(super) fn find_column(&self, name: &str) -> Option<usize> {
        let exact = self.columns.iter().position(|column| column.name == name);
        exact.or_else(|| self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name)))
    }

    pub(super) fn is_upsert(&self) -> bool {
        !self.upsert_key.is_empty()
    }

    /// Whether leaving a column out of an insert does the same as giving it NULL. It does not if the
    /// column has a default, or if an upsert would then keep the old value.
    pub(super) fn missing_means_null(&self, column: usize) -> bool {
        !self.columns[column].has_default && !self.is_upsert()
    }

    /// The quoted names of these columns, with commas between them.
    pub(super) fn column_list(&self, columns: &[usize]) -> String {
        let names: Vec<String> = columns.iter().map(|column| quote(&self.columns[*column].name)).collect();
        names.join(", ")
    }

    /// The end of an `INSERT` of these columns, which is empty unless the load is an upsert.
    pub(super) fn on_conflict(&self, columns: &[usize]) -> String {
        if !self.is_upsert() {
            return String::new();
        }
        let mut assignments = Vec::new();
        for column in columns.iter().filter(|column| !self.upsert_key.contains(column)) {
            let name = quote(&self.columns[*column].name);
            assignments.push(format!("{name} = excluded.{name}"));
        }
        let key = self.column_list(&self.upsert_key);
        if assignments.is_empty() {
            format!("ON CONFLICT ({key}) DO NOTHING")
        } else {
            format!("ON CONFLICT ({key}) DO UPDATE SET {}", assignments.join(", "))
        }
    }
}

/// A name as SQL takes it, whatever is in it.
pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

#[cfg(test)]
impl Table {
    /// A table of columns that have no type and no default.
    pub(super) fn with_columns(names: &[&str]) -> Self {
        let column = |name: &&str| Column {
            name: (*name).to_owned(),
            type_name: String::new(),
            has_default: false,
            empty_means_null: false,
        };
        Self { name: quote("t"), columns: names.iter().map(column).collect(), upsert_key: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letter_case_is_ignored_only_where_no_name_matches_exactly() {
        let table = Table::with_columns(&["ID", "id"]);
        assert_eq!(table.find_column("id"), Some(1));
        assert_eq!(table.find_column("Id"), Some(0));
        assert_eq!(table.find_column("other"), None);
    }

    #[test]
    fn an_upsert_updates_the_columns_that_are_given_and_are_not_its_key() {
        let mut table = Table::with_columns(&["id", "a\"b", "untouched"]);
        assert_eq!(table.on_conflict(&[0, 1]), "");
        table.upsert_key = vec![0];
        assert_eq!(
            table.on_conflict(&[0, 1]),
            r#"ON CONFLICT ("id") DO UPDATE SET "a""b" = excluded."a""b""#
        );
        assert_eq!(table.on_conflict(&[0]), r#"ON CONFLICT ("id") DO NOTHING"#);
    }
}
