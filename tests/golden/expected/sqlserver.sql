-- catalog
SET XACT_ABORT ON; SET NOCOUNT ON;
SELECT 1 AS found WHERE OBJECT_ID(N'[sales].[o''rder]]s]') IS NOT NULL;
SELECT error_message, name, COALESCE(system_type_name, user_type_name) AS native, collation_name, is_nullable, is_identity_column FROM sys.dm_exec_describe_first_result_set(N'SELECT * FROM [sales].[o''rder]]s]', NULL, 0) ORDER BY column_ordinal;
SELECT name FROM sys.objects WHERE type IN ('U', 'V') AND schema_id = SCHEMA_ID(N'sales');
SELECT 1 AS found FROM sys.schemas WHERE name = N'sales';
CREATE SCHEMA [sales];
SELECT DISTINCT OBJECT_NAME(parent_object_id) AS name FROM sys.foreign_keys WHERE is_disabled = 0 AND delete_referential_action <> 0 AND referenced_object_id = OBJECT_ID(N'[sales].[o''rder]]s]') AND parent_object_id <> OBJECT_ID(N'[sales].[o''rder]]s]');

-- read
SELECT [id] AS c0, CAST([code] AS nvarchar(10)) AS c1, [name] AS c2, [amount] AS c3, CAST([seen] AS nvarchar(40)) AS c4, [made] AS c5, [paid] AS c6, CAST([doc] AS nvarchar(max)) AS c7 FROM [sales].[o'rder]]s] WHERE (([code] = N'o''k' AND [paid] = 1 AND [made] >= CAST('2026-01-04' AS date)) AND ([seen] >= CAST('2026-01-02T03:04:05.678000' AS datetime2) OR [seen] IS NULL));

-- partitions
SELECT CONVERT(nvarchar(4000), min([seen]), 126) AS low, CONVERT(nvarchar(4000), max([seen]), 126) AS high FROM (
select * from sales.orders
) AS q;
SELECT [id] AS c0 FROM (
select * from sales.orders
) AS q WHERE ([seen] < CAST('2026-01-02T00:00:00.000000' AS datetime2) OR [seen] IS NULL);
SELECT [id] AS c0 FROM (
select * from sales.orders
) AS q WHERE ([seen] >= CAST('2026-01-02T00:00:00.000000' AS datetime2) AND [seen] < CAST('2026-01-03T00:00:00.000000' AS datetime2));
SELECT [id] AS c0 FROM (
select * from sales.orders
) AS q WHERE [seen] >= CAST('2026-01-03T00:00:00.000000' AS datetime2);

-- procedure
DECLARE @bound0 datetime2 = CAST('2026-01-02T03:04:05.678000' AS datetime2); EXEC [sales].[changes] @since = @bound0, @until = NULL, @region = N'o''k', @top = 5, @all = 1;
EXEC (N'EXEC [sales].[changes] @since = NULL, @until = NULL, @region = N''o''''k'', @top = 5, @all = 1') WITH RESULT SETS ((c0 int, c1 nvarchar(10), c2 nvarchar(16), c3 money, c4 nvarchar(40), c5 datetime, c6 bit, c7 nvarchar(max)));

-- new table
CREATE TABLE [##pz_00000000000000000000000000000000] ([id] bigint NULL, [code] nvarchar(225) COLLATE Latin1_General_100_BIN2 NULL, [name] nvarchar(64) COLLATE DATABASE_DEFAULT NULL, [amount] decimal(12,2) NULL, [seen] datetime2(6) NULL, [at] datetimeoffset(6) NULL, [tags] nvarchar(max) COLLATE DATABASE_DEFAULT NULL, [key] uniqueidentifier NULL, [raw] varbinary(max) NULL, [big] decimal(20,0) NULL, [note] nvarchar(4000) COLLATE DATABASE_DEFAULT NULL);
SELECT TOP 1 CONVERT(nvarchar(4000), s.[id], 126) AS k0, CONVERT(nvarchar(4000), s.[code], 126) AS k1 FROM [##pz_00000000000000000000000000000000] AS s GROUP BY s.[id], s.[code] HAVING count(*) > 1;
BEGIN TRANSACTION;
CREATE TABLE [sales].[o'rder]]s] ([id] bigint NOT NULL, [code] nvarchar(225) COLLATE Latin1_General_100_BIN2 NOT NULL, [name] nvarchar(64), [amount] decimal(12,2), [seen] datetime2(6), [at] datetimeoffset(6), [tags] nvarchar(max), [key] uniqueidentifier, [raw] varbinary(max), [big] decimal(20,0), [note] nvarchar(4000), PRIMARY KEY ([id], [code]));
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id], [code], [name], [amount], [seen], [at], [tags], [key], [raw], [big], [note]) SELECT s.[id], s.[code], s.[name], s.[amount], s.[seen], s.[at], s.[tags], s.[key], s.[raw], s.[big], s.[note] FROM [##pz_00000000000000000000000000000000] AS s;
COMMIT TRANSACTION;

-- append, which grows a sized column
CREATE TABLE [##pz_00000000000000000000000000000000] ([id] int NULL, [code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [name] nvarchar(64) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [amount] money NULL, [seen] datetime2(7) NULL);
BEGIN TRANSACTION;
ALTER TABLE [sales].[o'rder]]s] ALTER COLUMN [name] nvarchar(64) COLLATE SQL_Latin1_General_CP1_CI_AS NULL;
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] ([id], [code], [name], [amount], [seen]) SELECT s.[id], CAST(s.[code] AS varchar(10)), s.[name], s.[amount], s.[seen] FROM [##pz_00000000000000000000000000000000] AS s;
COMMIT TRANSACTION;

-- replace
CREATE TABLE [##pz_00000000000000000000000000000000] ([code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL);
BEGIN TRANSACTION;
DELETE FROM [sales].[o'rder]]s];
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([code]) SELECT CAST(s.[code] AS varchar(10)) FROM [##pz_00000000000000000000000000000000] AS s;
COMMIT TRANSACTION;

-- replace by truncating
CREATE TABLE [##pz_00000000000000000000000000000000] ([code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL);
BEGIN TRANSACTION;
TRUNCATE TABLE [sales].[o'rder]]s];
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([code]) SELECT CAST(s.[code] AS varchar(10)) FROM [##pz_00000000000000000000000000000000] AS s;
COMMIT TRANSACTION;

-- merge that evolves
CREATE TABLE [##pz_00000000000000000000000000000000] ([id] bigint NULL, [code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [name] nvarchar(64) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [amount] money NULL, [seen] datetime2(7) NULL, [note] nvarchar(4000) COLLATE DATABASE_DEFAULT NULL);
SELECT TOP 1 CONVERT(nvarchar(4000), s.[id], 126) AS k0, CONVERT(nvarchar(4000), CAST(s.[code] AS varchar(10)), 126) AS k1 FROM [##pz_00000000000000000000000000000000] AS s GROUP BY s.[id], CAST(s.[code] AS varchar(10)) HAVING count(*) > 1;
SELECT TOP 1 CONVERT(nvarchar(4000), s.[id], 126) AS k0, CONVERT(nvarchar(4000), CAST(s.[code] AS varchar(10)), 126) AS k1 FROM [##pz_00000000000000000000000000000000] AS s JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] AND t.[code] = CAST(s.[code] AS varchar(10)) WHERE CAST(CAST(s.[code] AS varchar(10)) AS nvarchar(max)) + N'|' COLLATE Latin1_General_100_BIN2 <> CAST(t.[code] AS nvarchar(max)) + N'|' COLLATE Latin1_General_100_BIN2;
BEGIN TRANSACTION;
ALTER TABLE [sales].[o'rder]]s] ALTER COLUMN [id] bigint NOT NULL;
ALTER TABLE [sales].[o'rder]]s] ALTER COLUMN [name] nvarchar(64) COLLATE SQL_Latin1_General_CP1_CI_AS NULL;
ALTER TABLE [sales].[o'rder]]s] ADD [note] nvarchar(4000);
UPDATE t SET [name] = s.[name], [amount] = s.[amount], [seen] = s.[seen], [note] = s.[note] FROM [sales].[o'rder]]s] AS t WITH (HOLDLOCK) JOIN [##pz_00000000000000000000000000000000] AS s ON t.[id] = s.[id] AND t.[code] = CAST(s.[code] AS varchar(10)) AND CASE WHEN s.[seen] < t.[seen] OR (s.[seen] IS NULL AND t.[seen] IS NOT NULL) THEN 1 ELSE 0 END = 0;
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id], [code], [name], [amount], [seen], [note]) SELECT s.[id], CAST(s.[code] AS varchar(10)), s.[name], s.[amount], s.[seen], s.[note] FROM [##pz_00000000000000000000000000000000] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] AND t.[code] = CAST(s.[code] AS varchar(10)) WHERE t.[id] IS NULL;
COMMIT TRANSACTION;
