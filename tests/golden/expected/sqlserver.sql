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
CREATE TABLE [##pz_0] ([id] bigint NULL, [code] nvarchar(441) COLLATE Latin1_General_100_BIN2 NULL, [name] nvarchar(64) COLLATE DATABASE_DEFAULT NULL, [amount] decimal(12,2) NULL, [seen] datetime2(6) NULL, [at] datetimeoffset(6) NULL, [tags] nvarchar(max) COLLATE DATABASE_DEFAULT NULL, [key] uniqueidentifier NULL, [raw] varbinary(max) NULL, [big] decimal(20,0) NULL, [note] nvarchar(4000) COLLATE DATABASE_DEFAULT NULL);
SELECT TOP 1 CONVERT(nvarchar(4000), s.[id], 126) AS k0, CONVERT(nvarchar(4000), s.[code], 126) AS k1 FROM [##pz_0] AS s GROUP BY s.[id], s.[code] HAVING count(*) > 1;
BEGIN TRANSACTION;
CREATE TABLE [sales].[o'rder]]s] ([id] bigint NOT NULL, [code] nvarchar(441) COLLATE Latin1_General_100_BIN2 NOT NULL, [name] nvarchar(64), [amount] decimal(12,2), [seen] datetime2(6), [at] datetimeoffset(6), [tags] nvarchar(max), [key] uniqueidentifier, [raw] varbinary(max), [big] decimal(20,0), [note] nvarchar(4000), PRIMARY KEY ([id], [code]));
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id], [code], [name], [amount], [seen], [at], [tags], [key], [raw], [big], [note]) SELECT s.[id], s.[code], s.[name], s.[amount], s.[seen], s.[at], s.[tags], s.[key], s.[raw], s.[big], s.[note] FROM [##pz_0] AS s;
COMMIT TRANSACTION;

-- append, which grows a sized column
CREATE TABLE [##pz_0] ([id] int NULL, [code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [name] nvarchar(64) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [amount] money NULL, [seen] datetime2(7) NULL);
BEGIN TRANSACTION;
ALTER TABLE [sales].[o'rder]]s] ALTER COLUMN [name] nvarchar(64) COLLATE SQL_Latin1_General_CP1_CI_AS NULL;
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] ([id], [code], [name], [amount], [seen]) SELECT s.[id], CAST(s.[code] AS varchar(10)), s.[name], s.[amount], s.[seen] FROM [##pz_0] AS s;
COMMIT TRANSACTION;

-- merge on a natural key
CREATE TABLE [##pz_0] ([id] int NULL, [code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [seen] datetime2(7) NULL);
SELECT TOP 1 CONVERT(nvarchar(4000), CAST(s.[code] AS varchar(10)), 126) AS k0 FROM [##pz_0] AS s GROUP BY CAST(s.[code] AS varchar(10)) HAVING count(*) > 1;
BEGIN TRANSACTION;
SELECT TOP 1 CONVERT(nvarchar(4000), CAST(s.[code] AS varchar(10)), 126) AS k0 FROM [##pz_0] AS s JOIN [sales].[o'rder]]s] AS t ON t.[code] = CAST(s.[code] AS varchar(10)) WHERE CAST(CAST(s.[code] AS varchar(10)) AS nvarchar(max)) + N'|' COLLATE Latin1_General_100_BIN2 <> CAST(t.[code] AS nvarchar(max)) + N'|' COLLATE Latin1_General_100_BIN2;
SELECT TOP 1 CONVERT(nvarchar(4000), s.[id], 126) AS k0 FROM [##pz_0] AS s JOIN [sales].[o'rder]]s] AS t ON t.[code] = CAST(s.[code] AS varchar(10)) WHERE s.[id] <> t.[id];
UPDATE t SET [seen] = s.[seen] FROM [sales].[o'rder]]s] AS t WITH (HOLDLOCK) JOIN [##pz_0] AS s ON t.[code] = CAST(s.[code] AS varchar(10));
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id], [code], [seen]) SELECT s.[id], CAST(s.[code] AS varchar(10)), s.[seen] FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[code] = CAST(s.[code] AS varchar(10)) WHERE t.[code] IS NULL;
COMMIT TRANSACTION;

-- state store
CREATE TABLE [pz].[pz_version] ([version] int);
CREATE TABLE [pz].[state] ([project] nvarchar(100) COLLATE Latin1_General_100_BIN2 NOT NULL, [scope] nvarchar(16) COLLATE Latin1_General_100_BIN2 NOT NULL, [state_key] nvarchar(320) COLLATE Latin1_General_100_BIN2 NOT NULL, [payload] nvarchar(max), [updated_at] nvarchar(max), PRIMARY KEY ([project], [scope], [state_key]));
CREATE TABLE [pz].[live_runs] ([project] nvarchar(100) COLLATE Latin1_General_100_BIN2 NOT NULL, [run_id] nvarchar(32) COLLATE Latin1_General_100_BIN2 NOT NULL, [claims] nvarchar(max), PRIMARY KEY ([project], [run_id]));
CREATE TABLE [pz].[runs] ([project] nvarchar(100) COLLATE Latin1_General_100_BIN2 NOT NULL, [run_id] nvarchar(32) COLLATE Latin1_General_100_BIN2 NOT NULL, [results] nvarchar(max), [events_dropped] int, PRIMARY KEY ([project], [run_id]));
CREATE TABLE [pz].[run_journal] ([project] nvarchar(100) COLLATE Latin1_General_100_BIN2 NOT NULL, [run_id] nvarchar(32) COLLATE Latin1_General_100_BIN2 NOT NULL, [seq] int NOT NULL, [lines] nvarchar(max), PRIMARY KEY ([project], [run_id], [seq]));
CREATE TABLE [pz].[run_events] ([project] nvarchar(100) COLLATE Latin1_General_100_BIN2 NOT NULL, [run_id] nvarchar(32) COLLATE Latin1_General_100_BIN2 NOT NULL, [seq] int NOT NULL, [event] nvarchar(max), PRIMARY KEY ([project], [run_id], [seq]));
INSERT INTO [pz].[pz_version] (version) VALUES (2);
DECLARE @code int; EXEC @code = sp_getapplock @Resource = N'pz_82a3537ff0dbce7eec35d69edc3a189ee6f17d82f353a553f9aa96cb0be3ce89', @LockOwner = 'Session', @LockMode = 'Exclusive', @LockTimeout = 0; SELECT CASE WHEN @code >= 0 THEN 1 ELSE 0 END AS done;
DECLARE @code int; EXEC @code = sp_releaseapplock @Resource = N'pz_82a3537ff0dbce7eec35d69edc3a189ee6f17d82f353a553f9aa96cb0be3ce89', @LockOwner = 'Session'; SELECT CASE WHEN @code >= 0 THEN 1 ELSE 0 END AS done;
SELECT run_id, seq, lines FROM [pz].[run_journal] WHERE project = N'o''project' AND run_id IN (N'a', N'b');
DELETE FROM [pz].[state] WHERE project = N'o''project' AND scope = N'watermarks' AND state_key = N'a.b';
INSERT INTO [pz].[state] (project, scope, state_key, payload, updated_at) VALUES (N'o''project', N'watermarks', N'a.b', N'{}', N'now');
UPDATE [pz].[runs] SET events_dropped = 0, results = N'{}' WHERE project = N'o''project' AND run_id = N'a';

-- change capture
SELECT is_cdc_enabled FROM sys.databases WHERE database_id = DB_ID();
SELECT CONVERT(nvarchar(20), sys.fn_cdc_get_min_lsn(N'sales_orders'), 2) AS oldest, CONVERT(nvarchar(20), sys.fn_cdc_get_max_lsn(), 2) AS newest FROM cdc.change_tables WHERE capture_instance = N'sales_orders' AND source_object_id = OBJECT_ID(N'[sales].[o''rder]]s]');
EXEC sys.sp_cdc_enable_table @source_schema = N'sales', @source_name = N'o''rder]s', @capture_instance = N'sales_orders', @role_name = NULL;
EXEC sys.sp_cdc_disable_table @source_schema = N'sales', @source_name = N'o''rder]s', @capture_instance = N'sales_orders';
SELECT c.column_name, k.index_ordinal FROM cdc.captured_columns AS c JOIN cdc.change_tables AS t ON t.object_id = c.object_id JOIN sys.columns AS live ON live.object_id = t.source_object_id AND live.column_id = c.column_id LEFT JOIN cdc.index_columns AS k ON k.object_id = c.object_id AND k.column_id = c.column_id WHERE t.capture_instance = N'sales_orders' AND c.is_computed = 0 ORDER BY k.index_ordinal;
SELECT [_pz_op] AS c0, [_pz_lsn] AS c1, [_pz_changed_at] AS c2, [id] AS c3, CAST([code] AS nvarchar(10)) AS c4, [name] AS c5 FROM (SELECT CASE c.[__$operation] WHEN 1 THEN N'delete' WHEN 2 THEN N'insert' ELSE N'update' END AS _pz_op, CONVERT(nvarchar(20), c.[__$start_lsn], 2) + N'-' + CONVERT(nvarchar(20), CAST(COALESCE(c.[__$command_id], 0) AS binary(4)), 2) + N'-' + CONVERT(nvarchar(20), c.[__$seqval], 2) + N'-' + CAST(c.[__$operation] AS nvarchar(1)) AS _pz_lsn, TODATETIMEOFFSET(CAST(m.tran_end_time AS datetime2(3)), DATEPART(tz, SYSDATETIMEOFFSET())) AS _pz_changed_at, c.[id], c.[code], c.[name] FROM [cdc].[sales_orders_CT] AS c LEFT JOIN cdc.lsn_time_mapping AS m ON m.start_lsn = c.[__$start_lsn] WHERE c.[__$operation] <> 3 AND c.[__$start_lsn] > 0x0000000000000000002A AND c.[__$start_lsn] <= 0x000000000000000000FF) AS q;

-- on_delete: delete, some keys
CREATE TABLE [##pz_0] ([id] int NULL);
CREATE TABLE [##pz_0_gone] ([id] int NULL);
BEGIN TRANSACTION;
DELETE t FROM [sales].[o'rder]]s] AS t JOIN [##pz_0_gone] AS s ON t.[id] = s.[id];
SELECT TOP 1 1 AS found FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] WHERE t.[id] IS NULL;
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id]) SELECT s.[id] FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] WHERE t.[id] IS NULL;
COMMIT TRANSACTION;

-- on_delete: delete, after a snapshot
CREATE TABLE [##pz_0] ([id] int NULL);
BEGIN TRANSACTION;
DELETE FROM [sales].[o'rder]]s] WHERE NOT EXISTS (SELECT 1 FROM [##pz_0] AS s WHERE [sales].[o'rder]]s].[id] = s.[id]);
SELECT TOP 1 1 AS found FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] WHERE t.[id] IS NULL;
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id]) SELECT s.[id] FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] WHERE t.[id] IS NULL;
COMMIT TRANSACTION;

-- on_delete: soft, some keys
CREATE TABLE [##pz_0] ([id] int NULL, [_pz_deleted_at] datetimeoffset(6) NULL);
CREATE TABLE [##pz_0_gone] ([id] int NULL);
BEGIN TRANSACTION;
ALTER TABLE [sales].[o'rder]]s] ADD [_pz_deleted_at] datetimeoffset(6);
UPDATE t SET [_pz_deleted_at] = TODATETIMEOFFSET(SYSUTCDATETIME(), 0) FROM [sales].[o'rder]]s] AS t WITH (HOLDLOCK) JOIN [##pz_0_gone] AS s ON t.[id] = s.[id] AND t.[_pz_deleted_at] IS NULL;
UPDATE t SET [_pz_deleted_at] = s.[_pz_deleted_at] FROM [sales].[o'rder]]s] AS t WITH (HOLDLOCK) JOIN [##pz_0] AS s ON t.[id] = s.[id];
SELECT TOP 1 1 AS found FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] WHERE t.[id] IS NULL;
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id], [_pz_deleted_at]) SELECT s.[id], s.[_pz_deleted_at] FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] WHERE t.[id] IS NULL;
COMMIT TRANSACTION;

-- on_delete: soft, after a snapshot
CREATE TABLE [##pz_0] ([id] int NULL, [_pz_deleted_at] datetimeoffset(6) NULL);
BEGIN TRANSACTION;
ALTER TABLE [sales].[o'rder]]s] ADD [_pz_deleted_at] datetimeoffset(6);
UPDATE [sales].[o'rder]]s] SET [_pz_deleted_at] = TODATETIMEOFFSET(SYSUTCDATETIME(), 0) WHERE [_pz_deleted_at] IS NULL AND NOT EXISTS (SELECT 1 FROM [##pz_0] AS s WHERE [sales].[o'rder]]s].[id] = s.[id]);
UPDATE t SET [_pz_deleted_at] = s.[_pz_deleted_at] FROM [sales].[o'rder]]s] AS t WITH (HOLDLOCK) JOIN [##pz_0] AS s ON t.[id] = s.[id];
SELECT TOP 1 1 AS found FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] WHERE t.[id] IS NULL;
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id], [_pz_deleted_at]) SELECT s.[id], s.[_pz_deleted_at] FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] WHERE t.[id] IS NULL;
COMMIT TRANSACTION;

-- replace
CREATE TABLE [##pz_0] ([code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL);
BEGIN TRANSACTION;
DELETE FROM [sales].[o'rder]]s];
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([code]) SELECT CAST(s.[code] AS varchar(10)) FROM [##pz_0] AS s;
COMMIT TRANSACTION;

-- replace by truncating
CREATE TABLE [##pz_0] ([code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL);
BEGIN TRANSACTION;
TRUNCATE TABLE [sales].[o'rder]]s];
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([code]) SELECT CAST(s.[code] AS varchar(10)) FROM [##pz_0] AS s;
COMMIT TRANSACTION;

-- merge that evolves
CREATE TABLE [##pz_0] ([id] bigint NULL, [code] nvarchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [name] nvarchar(64) COLLATE SQL_Latin1_General_CP1_CI_AS NULL, [amount] money NULL, [seen] datetime2(7) NULL, [note] nvarchar(4000) COLLATE DATABASE_DEFAULT NULL);
SELECT TOP 1 CONVERT(nvarchar(4000), s.[id], 126) AS k0, CONVERT(nvarchar(4000), CAST(s.[code] AS varchar(10)), 126) AS k1 FROM [##pz_0] AS s GROUP BY s.[id], CAST(s.[code] AS varchar(10)) HAVING count(*) > 1;
BEGIN TRANSACTION;
ALTER TABLE [sales].[o'rder]]s] ALTER COLUMN [id] bigint NOT NULL;
ALTER TABLE [sales].[o'rder]]s] ALTER COLUMN [name] nvarchar(64) COLLATE SQL_Latin1_General_CP1_CI_AS NULL;
ALTER TABLE [sales].[o'rder]]s] ADD [note] nvarchar(4000);
SELECT TOP 1 CONVERT(nvarchar(4000), s.[id], 126) AS k0, CONVERT(nvarchar(4000), CAST(s.[code] AS varchar(10)), 126) AS k1 FROM [##pz_0] AS s JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] AND t.[code] = CAST(s.[code] AS varchar(10)) WHERE CAST(CAST(s.[code] AS varchar(10)) AS nvarchar(max)) + N'|' COLLATE Latin1_General_100_BIN2 <> CAST(t.[code] AS nvarchar(max)) + N'|' COLLATE Latin1_General_100_BIN2;
UPDATE t SET [name] = s.[name], [amount] = s.[amount], [seen] = s.[seen], [note] = s.[note] FROM [sales].[o'rder]]s] AS t WITH (HOLDLOCK) JOIN [##pz_0] AS s ON t.[id] = s.[id] AND t.[code] = CAST(s.[code] AS varchar(10)) AND CASE WHEN s.[seen] < t.[seen] OR (s.[seen] IS NULL AND t.[seen] IS NOT NULL) THEN 1 ELSE 0 END = 0;
SET IDENTITY_INSERT [sales].[o'rder]]s] ON;
INSERT INTO [sales].[o'rder]]s] WITH (TABLOCK) ([id], [code], [name], [amount], [seen], [note]) SELECT s.[id], CAST(s.[code] AS varchar(10)), s.[name], s.[amount], s.[seen], s.[note] FROM [##pz_0] AS s LEFT JOIN [sales].[o'rder]]s] AS t ON t.[id] = s.[id] AND t.[code] = CAST(s.[code] AS varchar(10)) WHERE t.[id] IS NULL;
COMMIT TRANSACTION;
