//! The examples in the README and the docs.

use super::{BINARY, Outcome, Project, repository};

/// The fenced blocks of a page that are in `language`.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    // Prose and fenced blocks take turns.
    let fenced = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.filter(|(tag, _)| *tag == language).map(|(_, code)| format!("{code}\n")).collect()
}

impl Project {
    /// Runs a script as a reader would, with the binary on the path. Its jobs end with it.
    pub fn shell(&self, script: &str) -> Outcome {
        let folder = std::path::Path::new(BINARY).parent().unwrap().display();
        let mut bash = self.program("bash");
        bash.args([
            "-ec",
            &format!("trap 'kill $(jobs -p) 2>/dev/null || true' EXIT; PATH={folder}:$PATH\n{script}"),
        ]);
        bash.env("NO_PROXY", "*").env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        self.start(bash).feed("")
    }
}
