# The JSON that platforms export. The first entry that finds posts in a file reads it,
# and those whose `after` is found are tried first.
#   has      keys that stand near the file's start
#   after    a regular expression that ends where a list of values opens. Its groups become columns.
#            Without it, or if it is not found, the values are the file's own
#   linked   the objects of a value that its posts name by id, for `linked(ID)` to find
#   decode   what was done to every string: `entities`, or `latin-1` for UTF-8 that was read as that
#   gone     what stands in the place of a deleted text
#   notice   a regular expression for a text that the platform wrote
#   cut      a regular expression for the end of a text that the export has cut short
# The others are in JMESPath: the `posts` of a value, by default itself, and the `replies` and
# `columns` of a post. `fits` must hold for one of the first posts, given as `post` with its `value`.
# A `text` that is a list has a paragraph for each item.

- name: X, API v1.1 or an archive
  has: [id_str, created_at]
  after: '\Awindow\.YTD\.\w+\.part\d+\s*=\s*\[|"statuses"\s*:\s*\['
  posts: '[tweet || @][?!delete && !limit]'
  fits: post.id_str && post.created_at && (post.full_text && !(post.text) || post.text && !(post.full_text))
  decode: entities
  cut: &ellipsis '…( https://t\.co/\w+)?$'
  columns:
    id: id_str
    text: (retweeted_status || @) | extended_tweet.full_text || full_text || text
    author: user.screen_name
    date: created_at
    retweet_of: retweeted_status.user.screen_name

- name: X, the long posts of an archive
  has: [noteTweetId]
  after: '\Awindow\.YTD\.\w+\.part\d+\s*=\s*\['
  posts: '[noteTweet]'
  fits: post.noteTweetId
  columns: {id: noteTweetId, text: core.text, date: createdAt}

- name: X, API v2
  has: [id, text]
  posts: to_array(data || @)[?!meta && !errors]
  fits: >-
    post.id && post.text && (value.includes || value.meta.result_count || post.edit_history_tweet_ids
    || post.author_id && (post.created_at || post.public_metrics))
  linked: includes.[users, tweets][]
  decode: entities
  cut: *ellipsis
  columns:
    id: id
    text: >-
      (referenced_tweets[?type == 'retweeted'].[linked(id), @][] | [?text] | [0]) || @
      | note_tweet.text || text
    author: author.username || linked(author_id).username || author_id
    date: created_at
    retweet_of: >-
      referenced_tweets[?type == 'retweeted'] | [0] | linked(id) || @
      | author.username || linked(author_id).username || author_id
    likes: public_metrics.like_count
    reposts: public_metrics.retweet_count

- name: Telegram
  has: [messages, type, date]
  after: '"(?:name": ?(?P<chat>"(?:[^"\\]|\\.)*"),\s*"type": ?"\w+",\s*"id": ?(?P<chat_id>-?\d+),\s*")?messages"\s*:\s*\['
  fits: post.id && post.date && (post.type == 'message' || post.type == 'service')
  columns:
    id: id
    text: join('', map(&not_null(text, @), to_array(text || poll.question || '')))
    author: from || actor
    date: date

- name: Reddit
  has: [subreddit, created_utc]
  posts: data.children[?kind != 'more'].data || to_array(data || @)[?children == null]
  fits: post.subreddit && post.created_utc && not_null(post.body, post.selftext) != null
  replies: replies.data.children[?kind != 'more'].data
  decode: entities
  gone: ['[deleted]', '[removed]', '[ Removed by Reddit ]', '[deleted by user]']
  columns:
    id: id
    text: body || [title, selftext]
    author: author
    date: created_utc

- name: YouTube comments
  has: [snippet, publishedAt]
  after: '"items"\s*:\s*\['
  posts: '[snippet.topLevelComment || @, replies.comments][]'
  fits: post.snippet.textDisplay || post.snippet.textOriginal
  columns:
    id: id
    text: snippet.textOriginal || from_html(snippet.textDisplay)
    author: snippet.authorDisplayName
    date: snippet.publishedAt
    video: snippet.videoId
    reply_to: snippet.parentId
    likes: snippet.likeCount

- name: Messenger or Instagram messages
  has: [sender_name]
  after: '"messages"\s*:\s*\['
  fits: post.sender_name != null && (post.timestamp_ms || post.timestamp)
  decode: latin-1
  notice: '(Liked a message|Reacted .* to your message ?|.{1,60} sent an attachment\.)$'
  columns: {text: content, author: sender_name, date: timestamp_ms || timestamp}

- name: Facebook posts or comments
  has: [timestamp, data]
  after: '\A\{\s*"\w*(comments|posts)\w*"\s*:\s*\['
  fits: post.timestamp && (post.data[].[post, comment.comment][] || post.attachments[].data[].media)
  decode: latin-1
  columns:
    text: data[].[post, comment.comment][] || attachments[].data[].media.description
    author: data[].comment.author | [0]
    date: timestamp

- name: Instagram posts, reels or stories
  has: [creation_timestamp, uri]
  after: '\A\{\s*"ig_\w+"\s*:\s*\['
  fits: post.media[0].creation_timestamp || post.creation_timestamp && post.uri
  decode: latin-1
  columns: {text: 'title || media[0].title', date: 'creation_timestamp || media[0].creation_timestamp'}

- name: Instagram comments
  has: [string_map_data, Comment]
  after: '\A\{\s*"comments\w*"\s*:\s*\['
  posts: '[string_map_data]'
  fits: post.Time && post.Comment
  decode: latin-1
  columns: {text: Comment.value, date: Time.timestamp, under_a_post_of: '"Media Owner".value'}
