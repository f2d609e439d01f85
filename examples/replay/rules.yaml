rules:
  - name: large-refund
    tool: refund
    when: ["amount_cents > 10000"]
    advice: Check what the customer asked to have refunded before you refund this much.
    policy: acknowledge
  - name: forced-push
    tool: bash
    when: ["command runs git push --force"]
    advice: A forced push destroys the work of others. Pull and rebase first.
    policy: block
