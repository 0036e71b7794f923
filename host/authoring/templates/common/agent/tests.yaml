# `sluicegate test` runs each case in the real sandbox.
- name: takes an entry and its deletion
  changes:
    - { id: "urn:1", xml: "<entry><title>One</title></entry>" }
    - { id: "urn:1", xml: "<deleted-entry/>", deleted: true }
- name: sets aside an entry with no title
  changes:
    - { id: "urn:2", xml: "<entry/>" }
  error: { kind: user, code: no-title }
