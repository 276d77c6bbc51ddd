-- select id / customer_id as ratio, id // 2 as half, amount * 1.5 as more, amount::int as whole from staging.orders
SELECT
  IF(CAST(`orders`.`customer_id` AS DOUBLE) = 0, CAST(`orders`.`id` AS DOUBLE) * pow(CAST(`orders`.`customer_id` AS DOUBLE), -1), (CAST(`orders`.`id` AS DOUBLE) / CAST(`orders`.`customer_id` AS DOUBLE))) AS `ratio`,
  CAST((`orders`.`id` div 2) AS INT) AS `half`,
  CAST(`orders`.`amount` * CAST(1.5BD AS DECIMAL(2,1)) AS DECIMAL(6,3)) AS `more`,
  CAST(round(`orders`.`amount`) AS INT) AS `whole`
FROM `orders` AS `orders`;

-- select lower(status) as status, substr(note, 2, 3) as part, note like 'a\_%' as odd, 'it''s `@0` ${x}' as text from staging.orders
SELECT
  lower(replace(replace(`orders`.`status`, 'İ', 'i'), 'Σ', 'σ')) AS `status`,
  substring(`orders`.`note`, 2, 3) AS `part`,
  (`orders`.`note` LIKE 'a\\\\_%') AS `odd`,
  'it\'s \u0060\u00400\u0060 \u0024{x}' AS `text`
FROM `orders` AS `orders`;

-- select regexp_replace(note, '(\w+)\s.$', '\1$') as first, regexp_matches(note, 'k', 'i') as any_case from staging.orders
SELECT
  regexp_replace(`orders`.`note`, '\\A((?s:.*?))(([0-9A-Za-z_]+)[\\x{9}-\\x{a}\\x{c}-\\x{d} ][^\\n]\\z)', '$1$3\\$') AS `first`,
  (`orders`.`note` RLIKE '[kK\\x{212a}]') AS `any_case`
FROM `orders` AS `orders`;

-- select placed + interval '1 month 2 hours' as later, date_diff('day', placed, now()) as age from staging.orders order by placed desc
SELECT
  `computed`.c1 AS `later`,
  `computed`.c2 AS `age`
FROM (
    SELECT
      timestampadd(MICROSECOND, 7200000000L, timestampadd(MONTH, 1L, `orders`.`placed`)) AS c1, (datediff(CAST(current_timestamp() AS TIMESTAMP_NTZ), `orders`.`placed`) div 1) AS c2, `orders`.`placed` AS c3
    FROM `orders` AS `orders`) AS `computed`
ORDER BY `computed`.c3 DESC NULLS LAST;

-- select status, count(*), sum(id), avg(amount) from staging.orders where amount > 5 group by all having count(*) > 1 order by all
SELECT
  `grouped`.k1 AS `status`,
  `grouped`.a1 AS `count_star()`,
  CAST(`grouped`.a2 AS DECIMAL(38,0)) AS `sum(id)`,
  try_divide(rint(double(CAST(`grouped`.a3 AS DECIMAL(38,2))) * 1e2D), `grouped`.a4 * 1e2D) AS `avg(amount)`
FROM (
    SELECT
      `orders`.`status` AS k1, count(1) AS a1, sum(`orders`.`id`) AS a2, sum(`orders`.`amount`) AS a3, count(`orders`.`amount`) AS a4
    FROM `orders` AS `orders`
    WHERE (`orders`.`amount` > CAST(5 AS DECIMAL(4,2)))
    GROUP BY `orders`.`status`) AS `grouped`
WHERE (`grouped`.a1 > 1L)
ORDER BY 1 ASC NULLS LAST, 2 ASC NULLS LAST, 3 ASC NULLS LAST, 4 ASC NULLS LAST;

-- select id from staging.orders qualify row_number() over (partition by customer_id order by placed desc) = 1
SELECT
  `computed`.c1 AS `id`
FROM (
    SELECT
      `orders`.`id` AS c1, (CAST(row_number() OVER (PARTITION BY `orders`.`customer_id` ORDER BY `orders`.`placed` DESC NULLS LAST) AS BIGINT) = 1L) AS c2
    FROM `orders` AS `orders`) AS `computed`
WHERE `computed`.c2;

-- with orders as (select customer_id as id from staging.orders) select * from orders full join staging.customers using (id)
WITH `with_orders` AS (
    SELECT
      `orders`.`customer_id` AS `id`
    FROM `orders` AS `orders`)
SELECT
  coalesce(CAST(`orders_2`.`id` AS BIGINT), `customers`.`id`) AS `id`,
  `customers`.`name` AS `name`,
  `customers`.`since` AS `since`
FROM `with_orders` AS `orders_2`
FULL JOIN `customers` AS `customers` ON (CAST(`orders_2`.`id` AS BIGINT) = `customers`.`id`);

-- select id from staging.orders union select id from staging.customers order by 1 limit 3
SELECT
  *
FROM ((
    SELECT
      CAST(`first`.`id` AS BIGINT) AS `id`
    FROM (
        SELECT
          `orders`.`id` AS `id`
        FROM `orders` AS `orders`) AS `first`)
UNION
  (
    SELECT
      `customers`.`id` AS `id`
    FROM `customers` AS `customers`)) AS `combined`
ORDER BY `combined`.`id` ASC NULLS LAST
LIMIT 3;

-- select name from staging.customers c where not exists (select 1 from staging.orders where customer_id = c.id) and true /* watermark */
SELECT
  `c`.`name` AS `name`
FROM `customers` AS `c`
WHERE ((NOT EXISTS (
    SELECT
      1 AS `1`
    FROM `orders` AS `orders`
    WHERE (CAST(`orders`.`customer_id` AS BIGINT) = `c`.`id`))) AND TRUE);
