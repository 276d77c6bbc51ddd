-- Files cannot be merged into, so this is an append, which may get a row twice.
INSERT INTO {{ sink('lake', 'ticket_changes', strategy: 'append', duplicates: 'accept') }}
select id, subject, status, requester, updated_at
from {{ source('helpdesk', 'tickets') }}
