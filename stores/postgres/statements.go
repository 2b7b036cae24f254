package postgres

// The lock keeps processes that start together from creating the table twice.
const createTable = `
SELECT pg_advisory_xact_lock(hashtext('bailinghub_records'));
CREATE TABLE IF NOT EXISTS bailinghub_records (
	store text COLLATE "C" NOT NULL,
	key   text COLLATE "C" NOT NULL,
	stamp bytea NOT NULL,
	value bytea NOT NULL,
	PRIMARY KEY (store, key)
) WITH (fillfactor = 80, toast_tuple_target = 8160)`

const describeServer = `SELECT pg_backend_pid(), pg_is_in_recovery(), to_regclass('bailinghub_records') IS NOT NULL`

// A commit must be on disk before it is reported, and the locks of a machine that
// has vanished must end within half a minute. Every statement goes by the primary
// key, and must not keep a plan that was made while the table was small.
const prepareSession = `
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local');
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000;
SET default_transaction_isolation = 'read committed';
SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;

PREPARE read(text, text, int8) AS
	SELECT stamp, CASE WHEN octet_length(value) <= $3 THEN value END FROM bailinghub_records WHERE store = $1 AND key = $2;
PREPARE write(text, text, bytea, bytea) AS
	INSERT INTO bailinghub_records VALUES ($1, $2, $3, $4) ON CONFLICT (store, key) DO UPDATE SET stamp = $3, value = $4;
PREPARE add(text, text, bytea, bytea) AS
	INSERT INTO bailinghub_records VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING;
PREPARE swap(text, text, bytea, bytea, bytea) AS
	UPDATE bailinghub_records SET stamp = $3, value = $4 WHERE store = $1 AND key = $2 AND stamp = $5;
PREPARE remove(text, text) AS
	DELETE FROM bailinghub_records WHERE store = $1 AND key = $2;
PREPARE remove_range(text, text, text) AS
	DELETE FROM bailinghub_records WHERE store = $1 AND key >= $2 AND key < $3;
PREPARE scan(text, text, int8) AS
	SELECT key, stamp FROM bailinghub_records WHERE store = $1 AND key > $2 ORDER BY key LIMIT $3;

-- The first key under each name after the prefix $2, from $3 to $4. It jumps over
-- a dir, since '0' is the character after '/'.
PREPARE list(text, text, text, text, int8) AS
	WITH RECURSIVE firsts(key) AS (
		(SELECT key FROM bailinghub_records WHERE store = $1 AND key >= $3 AND key < $4 ORDER BY key LIMIT 1)
		UNION ALL
		SELECT (SELECT r.key FROM bailinghub_records r WHERE r.store = $1 AND r.key < $4 AND r.key >= CASE
			WHEN strpos(substr(f.key, length($2) + 1), '/') = 0 THEN f.key || chr(1)
			ELSE $2 || split_part(substr(f.key, length($2) + 1), '/', 1) || '0' END ORDER BY r.key LIMIT 1)
		FROM firsts f WHERE f.key IS NOT NULL
	) SELECT key FROM firsts WHERE key IS NOT NULL LIMIT $5;

PREPARE try_lock(int4, int4) AS SELECT pg_try_advisory_lock($1, $2);
PREPARE unlock(int4, int4) AS SELECT pg_advisory_unlock($1, $2);
PREPARE ping AS SELECT`

const otherLocks = `
SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND classid = $1::oid AND objid <> $2::oid
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
