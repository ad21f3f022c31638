- id: memcli-doctor
  name: memcli doctor
  description: Fail on a memory file that deer-flow could not read.
  entry: memcli doctor
  language: python
  files: (^|/)memory\.json$

- id: memcli-audit
  name: memcli audit
  description: Fail on secrets, injected instructions and contradictions in a memory or in notes.
  entry: memcli audit
  language: python
  files: (^|/)(memory\.jsonl?|MEMORY\.md)$
