//! `deliver-to-smtp`, with a real mail server.

use crate::support::{Outcome, Project, assert_has};

fn send(project: &Project, server: &str, with: &str, input: impl AsRef<[u8]>) -> Outcome {
    let allow = format!("{{ net: ['{server}'], secrets: [DB_PASSWORD] }}");
    let mail = format!(
        "{{ use: deliver-to-smtp, with: {{ server: '{server}', from: etl@example.com, {with} }}, allow: {allow} }}"
    );
    let mut command = project
        .write("flow.yaml", format!("pipeline: [{mail}]"))
        .command("run flow.yaml --report report.json");
    command.env("SSL_CERT_FILE", "cert.pem");
    project.start(command).feed(input)
}

#[test]
#[ignore = "needs aiosmtpd"]
fn complete_input_is_one_mail_and_refusals_are_sorted() {
    let project = Project::new();
    let (_server, port) = project.mail_server("plain");
    let send = |with: &str, input: &[u8]| send(&project, &format!("smtp://127.0.0.1:{port}"), with, input);
    send("to: a@example.com", b"").done();
    send("to: busy@example.com", b"x").fails("temporary", "smtp-deferred");
    send("to: gone@example.com", b"x").fails("user", "smtp-refused");
    send("to: a@example.com, tls: true", b"x").fails("processing", "tls-failed");
    send("to: \"a@example.com\\r\\nBcc: b@example.com\"", b"x").fails("user", "invalid-config");
    send("to: a@example.com", b"\xFF").fails("user", "invalid-utf8");
    let flow = project
        .read("flow.yaml")
        .replace("pipeline: [", "pipeline: [{ use: jq, with: { filter: '. + 1' } }, ");
    project
        .write("flow.yaml", flow)
        .run("1\n".repeat(100_000) + "{}")
        .fails("user", "bad-record")
        .activity("deliver-to-smtp", "terminated by jq");
    assert!(project.mails().is_empty());

    send("to: [a@example.com, b@example.com], subject: \"Hi\\r\\nBcc: c@example.com\"", b"one\n.\ntwo\n")
        .done();
    send("to: a@example.com, attach: rows.gz, message: Attached", b"\xFF\xFE").done();
    let mails = project.mails();
    assert_has(&mails[0], "Subject: Hi  Bcc: c@example.com\r\n");
    assert_has(&mails[0], "\r\none\r\n.\r\ntwo\r\n");
    assert_has(&mails[1], "filename=\"rows.gz\"");
    assert_has(&mails[1], "//4=");
}

#[test]
#[ignore = "needs aiosmtpd"]
fn it_logs_in_over_either_kind_of_tls_and_only_to_a_server_that_it_trusts() {
    for (mode, scheme) in [("starttls", "smtp"), ("smtps", "smtps")] {
        let project = Project::new();
        let (_server, port) = project.mail_server(mode);
        let login = |user: &str| {
            format!("to: a@example.com, tls: true, user: {user}, password: {{ secret: DB_PASSWORD }}")
        };
        let server = format!("{scheme}://127.0.0.1:{port}");
        send(&project, &server, &login("stranger"), "x").fails("user", "smtp-refused");
        send(&project, &server, &login("etl"), "x").done();
        project.run("x").fails("processing", "tls-failed");
        assert_eq!(project.mails().len(), 1);
    }
}
