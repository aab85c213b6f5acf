drop function memdb.lock_sessions;
drop table memdb.session_locks;
