SELECT
  `grouped`.k1 AS `status`,
  `grouped`.a1 AS `orders`,
  CAST(`grouped`.a2 AS DECIMAL(38,2)) AS `total`
FROM (
    SELECT
      `stg_orders`.`status` AS k1, count(1) AS a1, sum(`stg_orders`.`amount`) AS a2
    FROM staging.`stg_orders` AS `stg_orders`
    GROUP BY `stg_orders`.`status`) AS `grouped`
ORDER BY 1 ASC NULLS LAST
