-- The table that the tills write. pz only reads it.
create table orders (
    id          bigint primary key,
    shop_id     int not null,
    customer_id text,
    status      text not null,
    amount      numeric(10, 2) not null,
    placed_at   timestamptz not null,
    updated_at  timestamptz not null
);
