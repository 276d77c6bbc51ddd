-- Queries that give the same columns and rows on both engines. They read the tables of tests/engines.py.

from staging.orders

from staging.orders o select o.id, Status, o.AMOUNT * 2 as twice, twice + 1 as more where more > 10

select * exclude (note) replace (upper(status) as Status) rename (id as order_id) from staging.orders

select o.*, c.* exclude (since), null as nothing from staging.orders o left join staging.customers c on c.id = o.customer_id

select id, amount from staging.orders order by amount desc, id limit 3 offset 1

select id from staging.orders order by amount nulls first, -id limit 3

select -id as id from staging.orders order by id limit 2

select -id as id from staging.orders order by id + 0 limit 2

select status, amount from staging.orders order by all desc limit 4

select distinct status, customer_id > 1 as later from staging.orders order by 2, status limit 4

select distinct on (customer_id) customer_id, id, amount from staging.orders order by customer_id, placed desc, id

select status, count(*), sum(amount), avg(amount), min(placed), max(note), count(distinct customer_id) from staging.orders group by all

select count(*), sum(id), avg(id), avg(amount), count_if(amount > 5), bool_and(id > 1), list(id order by id) as ids from staging.orders where id < 0

select upper(status) as s, id % 2 + 1 as odd, sum(id) // count(*) as mean, 'x' as tag from staging.orders group by s, id % 2, tag

select date_trunc('month', placed)::date as month, 100 // sum(id - 1) as share from staging.orders group by 1, id having sum(id - 1) <> 0

select status, -sum(amount) as amount from staging.orders group by status having amount < -10

select 1 as one from staging.orders where id < 0 group by 1

select sum(amount) filter (where status = 'paid') as paid, count(*) filter (id > 2), count(distinct (status, customer_id)) as pairs, sum(distinct customer_id) as ids from staging.orders

select customer_id, string_agg(status, '|' order by amount desc, id) as statuses, string_agg(distinct status order by status) as kinds,
    list(amount order by id desc) as amounts, first(note order by amount, id) as cheapest, last(note order by placed desc, id) as oldest,
    arg_max(note, id) as latest, min_by(status, id) as earliest, median(id) as middle, quantile_cont(id, 0.25) as quarter,
    round(stddev(id), 9) as spread, round(var_pop(amount), 6) as variance
from staging.orders group by customer_id

select status, customer_id, grouping(status, customer_id) as level, sum(amount) as total from staging.orders group by rollup (status, customer_id)

select status, grouping(status) as level, count(*) as n from staging.orders where id < 0 group by cube (status)

select status, customer_id, count(*) as n from staging.orders group by grouping sets (status, (status, customer_id), ())

select id, row_number() over w as n, rank() over (order by status desc) as place, dense_rank() over (order by amount nulls first) as dense,
    ntile(3) over (order by id) as third, percent_rank() over (order by amount) as share, cume_dist() over (order by status) as cumulative,
    lag(amount) over w as before, lead(amount, 2, 0) over w as after, lag(note ignore nulls) over (order by id) as noted
from staging.orders window w as (partition by customer_id order by placed, id)

select id, sum(amount) over (order by status) as running, avg(amount) over (order by id rows between 1 preceding and 1 following) as smooth,
    sum(id) over (order by customer_id desc range between 1 preceding and current row) as near, count(distinct status) over (partition by customer_id) as kinds,
    count(*) over (order by placed range between interval 30 day preceding and current row) as recent, amount / sum(amount) over () as share,
    last_value(note ignore nulls) over (order by id rows unbounded preceding) as filled, nth_value(id, 2) over (order by id) as second,
    max(id) filter (where status = 'paid') over (order by id) as paid
from staging.orders

select * from staging.orders qualify row_number() over (partition by customer_id order by amount desc, id) = 1

select status, sum(amount) as total, rank() over (order by sum(amount) desc) as place, sum(sum(amount)) over () as everything
from staging.orders group by status having count(*) > 0 qualify place <= 2

select * from (select customer_id as id, amount from staging.orders) o full join staging.customers c using (id)

select id, o.id as own, name from staging.orders o right join staging.customers c using (id) join (select 2 as id union all select 9) using (id)

select * from staging.customers natural left join (select id, note from staging.orders)

select c.name, o.id, p.id as other from staging.customers c, staging.orders o right join staging.customers p on p.id = o.customer_id where c.id = 1

select name from staging.customers c semi join staging.orders o on o.customer_id = c.id

select name from staging.customers anti join (select customer_id as id from staging.orders) using (id)

select c.name, top.amount from staging.customers c left join lateral (select max(amount) as amount from staging.orders where customer_id = c.id) top on true

select id, word from staging.orders, unnest(string_split(note, ' ')) as words(word)

select day::date as day, n from generate_series(date '2024-02-27', date '2024-03-01', interval 1 day) as days(day), range(2) as t(n)

select customer_id, median(amount) as middle, median(-amount) as negative from staging.orders group by 1

select id, upper(unnest(string_split(note, ' '))) as word from staging.orders where id > 1

select id, status from staging.orders union select 2.5, name from staging.customers union all select null, 7 order by 1 desc, status limit 9

select id, amount from staging.orders union all by name select name, id from staging.customers

select customer_id from staging.orders except all select id from staging.customers intersect select 1

(select id from staging.orders order by id desc limit 1) union all (select id from staging.customers order by id limit 1)

with orders as (select id + 1 as id from staging.orders), named(a, b) as (select id, id from orders)
select a, b, o.status from named join staging.orders o on o.id = a

with outermost as (select 1 as n) select * from (with outermost as (select n + 1 as n from outermost) from outermost) t(m), outermost

select * from (values (1, 'a', null), (2.5, null, date '2020-01-01')) as v(n, letter)

select name, (select count(*) from staging.orders where customer_id = c.id) as orders, exists (from staging.orders o where o.customer_id = c.id and amount > 50) as large
from staging.customers c

select customer_id, (select max(name) from staging.customers c where c.id = customer_id) as name, count(*) as n from staging.orders group by customer_id

select id from staging.customers where id not in (select customer_id from staging.orders)

select id, id in (select customer_id from staging.orders) as buys, id not in (select customer_id from staging.orders where customer_id > 0) as idle from staging.customers

select id from staging.orders where not (id = 1 or customer_id in (select id * 1.0 from staging.customers where id < 3))

select id from staging.orders where (customer_id, id) in (select id, id from staging.customers) or amount > (select avg(amount) from staging.orders)

select id as "a`b", note as "select", amount as "x.y", {'k': id, 'the note': note} as pair, ({'k': id}).k as k from staging.orders

select columns(*)::varchar from (from (select tags, point, raw, x, tz, id from staging.edge) order by all limit 30)

select x, count(*) as n, max(y) as most, min(f) as least, sum(b) as total from staging.edge group by x order by x desc limit 20

select a.id, b.id as other from staging.edge a join staging.edge b on a.x = b.y and a.id < 20 and a.dt <= b.tz

select id, extract(dow from dt) as dow, date_part('doy', ts) as doy, dt at time zone 'Asia/Kolkata' as midnight, list_contains(tags, null::varchar) as has from staging.edge

select id, x in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 'nan') as listed, 9007199254740993::double::bigint as near from staging.edge

select id, round(ln(x), 9) as a, round(log(y), 9) as b, round(log2(n), 9) as c, round(x ** n, 3) > 1 as d, round(exp(n), 6) as e, round(sin(n), 9) as f, log2(536870912) as whole from staging.edge
