//! The tutorial works from top to bottom, and prints what it says it does.
//!
//! The page is the only source of the commands. Each of its fenced blocks is one of three things:
//!
//! - An `sh` block holds commands. They all run in one shell, so `cd` and variables carry over.
//! - A `text` block holds lines that the `sh` block before it prints, on either stream.
//! - Any other block is a file to write. The paragraph before it ends with the file's name in
//!   backticks, and a colon.

use crate::support::{Project, repository};

/// The script prints this after each `sh` block, so that their outputs can be told apart.
const END_OF_BLOCK: &str = "--- end of block ---\n";

/// The tutorial as something to run.
#[derive(Default)]
struct Tutorial {
    script: String,
    /// What the page shows as the output of each `sh` block. It is empty where the page shows none.
    outputs: Vec<String>,
}

impl Tutorial {
    fn parse(page: &str) -> Self {
        let mut tutorial = Self::default();
        // Prose and fenced blocks take turns.
        let mut parts = page.split("\n```");
        while let Some(prose) = parts.next() {
            let Some(block) = parts.next() else { break };
            let (language, content) = block.split_once('\n').expect("a block is not empty");
            match language {
                "sh" => tutorial.add_commands(content),
                "text" => tutorial.expect_output(content),
                _ => tutorial.add_file(file_name(prose), content),
            }
        }
        tutorial
    }

    fn add_commands(&mut self, commands: &str) {
        self.script += &format!("{commands}\necho '{}'\n", END_OF_BLOCK.trim_end());
        self.outputs.push(String::new());
    }

    fn expect_output(&mut self, lines: &str) {
        let output = self.outputs.last_mut().expect("output follows a command");
        assert!(output.is_empty(), "one block of commands has two blocks of output:\n{lines}");
        output.push_str(lines);
    }

    fn add_file(&mut self, name: &str, content: &str) {
        self.script += &format!("cat > '{name}' <<'END_OF_FILE'\n{content}\nEND_OF_FILE\n");
    }
}

/// The name in backticks with which a paragraph ends.
fn file_name(prose: &str) -> &str {
    let ending = prose.trim_end().strip_suffix("`:").and_then(|text| text.rsplit_once('`'));
    let Some((_, name)) = ending else { panic!("this does not end with the name of a file:\n{prose}") };
    name
}

/// Whether a word is a run's id, a date or a time of day.
fn is_id_or_time(word: &str) -> bool {
    let separators = word.matches(['-', ':']).count();
    separators >= 2 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-' || c == ':')
}

/// A line without what differs from one run to the next: ids, times, durations and the width of columns.
fn masked(line: &str) -> String {
    // `store-get` is terminated too, if it has not quite returned when its reader fails.
    let line = line.replace("terminated: store-get, ", "terminated: ");
    let mut words: Vec<&str> = Vec::new();
    for word in line.split_whitespace() {
        let follows_number = words.last().is_some_and(|last| last.parse::<f64>().is_ok());
        if follows_number && (word == "ms" || word == "s") {
            words.pop();
            words.push("<duration>");
        } else if is_id_or_time(word) {
            words.push("<id or time>");
        } else {
            words.push(word);
        }
    }
    words.join(" ")
}

/// Whether the lines of `shown` were printed, with no others between them. Others may come before
/// and after, such as a compiler's progress.
fn was_printed(shown: &str, printed: &str) -> bool {
    let shown: Vec<String> = shown.lines().map(masked).collect();
    let printed: Vec<String> = printed.lines().map(masked).collect();
    shown.is_empty() || printed.windows(shown.len()).any(|lines| lines == shown)
}

#[test]
fn the_tutorial_works_from_top_to_bottom() {
    let page = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let tutorial = Tutorial::parse(&page);
    assert!(tutorial.outputs.iter().any(|shown| !shown.is_empty()), "the page shows no output");

    let outcome = Project::new().shell(&format!("exec 2>&1\n{}", tutorial.script));
    assert_eq!(outcome.code, Some(0), "{}", outcome.stdout);

    let printed: Vec<&str> = outcome.stdout.split_terminator(END_OF_BLOCK).collect();
    assert_eq!(printed.len(), tutorial.outputs.len(), "{}", outcome.stdout);
    for (shown, printed) in tutorial.outputs.iter().zip(printed) {
        assert!(was_printed(shown, printed), "the page shows:\n{shown}\n\nbut this was printed:\n{printed}");
    }
}
