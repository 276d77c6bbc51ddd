CREATE SCHEMA shop;
CREATE TABLE shop.orders (
    id bigint PRIMARY KEY,
    customer_id bigint NOT NULL,
    status text NOT NULL,
    amount numeric(12, 2) NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO shop.orders VALUES
    (1, 10, 'new', 25.50, '2026-08-28 09:15:00+00'),
    (2, 11, 'PAID', 4.99, '2026-08-29 14:30:00+00'),
    (3, 10, 'shipped', 120.00, '2026-08-30 11:04:00+00');
