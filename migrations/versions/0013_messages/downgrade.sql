-- Written by `make revision`, which overwrites it.

delete from memdb.collections where split_part(kind, '@', 1) = 'messages';
delete from memdb.kinds where ("name", "place") = ('messages', 7);
drop view memdb_report.messages;
drop function memdb.conversation_scores(bigint,bigint[],double precision[],integer,memdb.filter,boolean,text[],text,tstzmultirange,boolean);
drop view memdb.turns;
drop function memdb.speakers_starting(bigint,text[]);
drop function memdb.put_messages_back(bigint,text[],timestamp with time zone[]);
drop function memdb.place_messages(bigint,bigint[]);
drop function memdb.lock_sessions(bigint,text[]);
drop table memdb.session_locks;
drop table memdb.messages;
