//! A whole page, through all the files of this module.

use super::change::parse_time;
use super::*;

const PAGE: &str = r#"
<?xml version="1.0"?>
<!-- A comment -->
<a:feed xmlns:a="http://www.w3.org/2005/Atom" xmlns:t='http://purl.org/atompub/tombstones/1.0'
        xmlns:p="http://www.w3.org/2007/app" xml:base="../logs/" xml:lang="sv">
  <a:link rel="next" href="ignored"/>
  <a:link rel="prev-archive" href="older?a=1&amp;b=2"></a:link>
  <t:deleted-entry ref=" urn:2 " when="2020-01-01T03:00:00+02:00"><t:comment>gone</t:comment></t:deleted-entry>
  <a:entry xml:base='items/' xmlns:t="urn:other">
    <a:source><a:id>not this</a:id><a:updated>1999-01-01T00:00:00Z</a:updated></a:source>
    <a:id> urn:<![CDATA[1]]>&amp;&#229; </a:id>
    <a:updated>2001-01-01T00:00:00Z</a:updated><p:edited>2020-01-01t00:00:00.5z</p:edited>
  </a:entry>
  <entry><id>in no namespace</id></entry>
  <a:entry><a:id>urn:3</a:id><a:updated>yesterday</a:updated></a:entry>
</a:feed>"#;

fn url() -> Url {
    "https://cms.test/site/feed/index".parse().unwrap()
}

#[test]
fn ids_times_and_links_are_found_under_any_prefix() {
    let page = parse(PAGE, &url()).unwrap();
    assert_eq!(page.older.unwrap().as_str(), "https://cms.test/site/logs/older?a=1&b=2");
    let [tombstone, entry, invalid] = &page.changes[..] else { panic!("{:?}", page.changes) };
    let summary =
        |change: &Change| (change.id.clone(), change.version.deleted, change.version.timestamp().to_string());
    assert_eq!(summary(tombstone), ("urn:2".into(), true, "2020-01-01T01:00:00Z".into()));
    assert_eq!(summary(entry), ("urn:1&å".into(), false, "2020-01-01T00:00:00.5Z".into()));
    assert!(invalid.problem.is_some() && invalid.id.starts_with("urn:3 (invalid"));
}

#[test]
fn an_entry_keeps_its_text_and_gains_what_it_inherited() {
    let xml = &parse(PAGE, &url()).unwrap().changes[1].xml;
    let opening = r#"<a:entry xmlns:a="http://www.w3.org/2005/Atom" xmlns:p="http://www.w3.org/2007/app" xml:lang="sv" xml:base='https://cms.test/site/logs/items/' xmlns:t="urn:other">"#;
    let body = xml.strip_prefix(opening).unwrap_or_else(|| panic!("{xml}"));
    assert!(PAGE.contains(body) && body.ends_with("</a:entry>"));
}

#[test]
fn times_are_read_as_servers_write_them() {
    for time in [
        "2020-01-01T01:00:00+01:00",
        "2020-01-01 00:00:00Z",
        "2020-01-01T00:00:00",
        "2019-12-31T19:00:00-0500",
        "2020-01-01",
        "Wed, 01 Jan 2020 00:00:00 GMT",
    ] {
        assert_eq!(parse_time(time), Some(1_577_836_800_000_000_000), "{time}");
    }
}

#[test]
fn a_page_that_is_cut_anywhere_is_refused() {
    for (end, _) in PAGE.char_indices() {
        assert!(parse(&PAGE[..end], &url()).is_err(), "{}", &PAGE[..end]);
    }
}

#[test]
fn damage_never_panics_and_what_is_accepted_parses_again_alone() {
    let mut accepted = 0;
    for seed in 0..4000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text: Vec<char> = PAGE.chars().collect();
        let at = random.usize(..text.len());
        text.splice(
            at..text.len().min(at + random.usize(..3)),
            random.choice("<>&\"'/= å:".chars().collect::<Vec<_>>()),
        );
        for change in parse(&String::from_iter(text), &url())
            .into_iter()
            .flat_map(|page| page.changes)
            .filter(|change| change.problem.is_none())
        {
            let again =
                parse(&format!("<feed xmlns='http://www.w3.org/2005/Atom'>{}</feed>", change.xml), &url())
                    .unwrap();
            assert_eq!(
                (&again.changes[0].id, again.changes[0].version.time),
                (&change.id, change.version.time),
                "seed {seed}"
            );
            accepted += 1;
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn the_charset_goes_before_the_declaration() {
    let page = b"<?xml version='1.0' encoding='iso-8859-1'?>\xE5";
    assert!(decode(page, None).unwrap().ends_with('å'));
    assert_eq!(decode(page, Some("utf-8")).unwrap_err().code, Code::MalformedFeed);
}

#[test]
fn what_is_no_feed_is_called_what_it_is() {
    for (text, what) in
        [("<!DOCTYPE html><p>", "HTML"), ("<rss/>", "RSS"), ("{}", "not XML"), ("<feed/>", "namespace")]
    {
        let failure = parse(text, &url()).unwrap_err();
        assert!(failure.code == Code::NotAtom && failure.message.contains(what), "{failure}");
    }
}
