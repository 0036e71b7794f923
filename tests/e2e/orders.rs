//! The examples in `examples/orders`, with real servers.

use std::io::Read;

use crate::support::services::free_port;
use crate::support::{Project, assert_has};

#[test]
#[ignore = "needs PostgreSQL, aiosmtpd and Python"]
fn the_nightly_plan_is_finished_by_a_restart_and_its_rows_are_exported() {
    let (project, api) = (Project::example("orders"), free_port());
    let postgres = project.postgres();
    let (_mail, mail) = project.mail_server("plain");
    let mut partner = project.program("python3");
    partner.args(["partner.py", &api.to_string()]).env("API_TOKEN", "partner-token");
    let _partner = project.serve(partner, api);
    for file in ["nightly.yaml", "export.yaml"] {
        let ports = [(":15432", postgres.port), (":12525", mail), (":18080", api)];
        project.write(
            file,
            ports.iter().fold(project.read(file), |text, (old, new)| text.replace(old, &format!(":{new}"))),
        );
    }
    for name in project.list("sent") {
        project.write(
            &format!("incoming/{name}.gz"),
            project
                .start(project.command("run gzip"))
                .feed(project.read(&format!("sent/{name}")))
                .done()
                .bytes,
        );
    }
    let sluicegate = |arguments: &str, token: &str| {
        let mut command = project.command(arguments);
        command.env("API_TOKEN", token);
        project.start(command).feed("")
    };

    sluicegate("run nightly.yaml", "expired").exits(2).says("401");
    let restart = format!("restart {} --refresh", project.latest_run());
    // The rejects cannot be kept. Whether or not the rows are in by then, they are not loaded twice.
    let plan = project.read("nightly.yaml");
    project
        .write("out/taken/file", "")
        .write("nightly.yaml", plan.replace("out/rejects-${date}.jsonl", "out/taken"));
    sluicegate(&restart, "partner-token").exits(2).says("it is a folder");
    project.write("nightly.yaml", plan);
    sluicegate(&restart, "partner-token").done();
    assert_eq!(postgres.sql("select count(*), sum(amount) from orders"), "4|223.74");
    let rejects = project.read("out/rejects-2027-01-01.jsonl");
    assert_eq!(rejects.lines().count(), 2);
    assert_has(&rejects, r#""source":"incoming/orders-2027-01-01-south.csv.gz","line":6"#);
    assert_has(&rejects, "twelve");

    sluicegate("run export.yaml", "").done();
    let (file, mut csv) =
        (std::fs::File::open(project.path("out/export-2027-01-01.csv.gz")).unwrap(), String::new());
    flate2::read::GzDecoder::new(file).read_to_string(&mut csv).unwrap();
    let rows = "1001,\"Lund, Berg & Co\",north,120.50\n1002,007 Supplies,north,19.99\n2001,Café Olé,south,75.00\n2002,'=Totals,south,8.25\n";
    assert_eq!(csv, format!("id,customer,region,amount\n{rows}"));
    let (mails, expected) =
        (project.mails(), ["Subject: Failed", "Subject: Failed", "4 orders of 2027-01-01", "have been read"]);
    assert_eq!(mails.len(), expected.len());
    mails.iter().zip(expected).for_each(|(mail, part)| assert_has(mail, part));
}
