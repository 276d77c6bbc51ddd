helpdesk:
  connector: http
  base_url: ${API_URL}
  auth:
    type: bearer
    token: ${API_TOKEN}
  check_path: /tickets
  entities:
    tickets:
      read:
        path: /tickets
        query:
          updated_after: "{{ watermark }}" # left out on the first run
        items: /tickets
        pagination: {strategy: page, size_param: per_page, size: 2}
        columns:
          id: bigint
          subject: varchar
          status: varchar
          requester: {type: varchar, pointer: /requester/email}
          updated_at: timestamp
        sync: {mode: incremental, cursor: updated_at}

lake:
  connector: localfiles
  root: out
