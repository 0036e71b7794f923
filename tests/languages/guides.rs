//! The sample in each language's guide builds and does what it says, as do the README's first steps.

use crate::support::Project;
use crate::support::pages::blocks;

const ORDERS: &str = "{\"amount\":5}\n{\"amount\":50}\n";

pub fn sample(language: &str) {
    let (page, tag, index, file, arguments, input, output) = match language {
        "rust" => ("rust", "rust", 1, "src/lib.rs", "--with least=10", ORDERS, "{\"amount\":50}\n"),
        "python" => ("python", "python", 0, "main.py", "--with least=10", ORDERS, "{\"amount\":50}\n"),
        "js" => ("javascript", "js", 0, "main.js", "--with least=10", ORDERS, "{\"amount\":50}\n"),
        _ => ("c", "c", 0, "main.c", "", "four\n", "4\n"),
    };
    let project = Project::new();
    if language == "python" {
        readme(&project);
    } else {
        project.sluicegate(&format!("new shout --lang {language}")).done();
    }
    project
        .write(&format!("shout/{file}"), &blocks(&format!("docs/{page}.md"), tag)[index])
        .sluicegate("build shout")
        .done();
    project
        .start(project.command(&format!("run shout/shout.wasm {arguments}")))
        .feed(input)
        .done()
        .prints(output);
}

fn readme(project: &Project) {
    let steps =
        blocks("README.md", "sh").into_iter().find(|block| block.starts_with("sluicegate new")).unwrap();
    assert!(project.shell(&steps).done().stdout.ends_with("HELLO\n"));
    project.write("shout/flow.yaml", &blocks("README.md", "yaml")[0]);
    project.shell("cd shout; mkdir in; echo ada | gzip > in/names.txt.gz; sluicegate run flow.yaml; cat out/names.txt").done().prints("ADA\n");
}
